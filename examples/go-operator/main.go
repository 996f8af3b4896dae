// A tiny operator with a bug: it makes one backup for each labelled ConfigMap, or so it believes.
package main

import (
	"context"
	"flag"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

var (
	kubeconfig = flag.String("kubeconfig", "", "path of the kubeconfig")
	fixed      = flag.Bool("fixed", false, "name each backup after its source, so that a retry is harmless")
)

func main() {
	flag.Parse()
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		log.Fatal(err)
	}
	client := typed.NewForConfigOrDie(config)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), "configmaps", "default", fields.Everything()),
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
			if source := object.(*corev1.ConfigMap); source.Labels["backup"] == "wanted" {
				backUp(client.ConfigMaps(source.Namespace), source)
			}
		}},
	})
	informer.RunWithContext(context.Background())
}

func backUp(maps typed.ConfigMapInterface, source *corev1.ConfigMap) {
	backup := &corev1.ConfigMap{Data: source.Data}
	backup.Labels = map[string]string{"backup-of": source.Name}
	if *fixed {
		backup.Name = source.Name + "-backup"
	} else {
		backup.GenerateName = source.Name + "-"
	}
	retry(func() error {
		_, err := maps.Create(context.Background(), backup, metav1.CreateOptions{})
		if errors.IsAlreadyExists(err) {
			return nil
		}
		return err
	})
	retry(func() error {
		done := []byte(`{"metadata": {"labels": {"backup": "done"}}}`)
		_, err := maps.Patch(context.Background(), source.Name, "application/merge-patch+json", done, metav1.PatchOptions{})
		if errors.IsNotFound(err) {
			return nil
		}
		return err
	})
}

func retry(step func() error) {
	for err := step(); err != nil; err = step() {
		log.Print(err)
		time.Sleep(100 * time.Millisecond)
	}
}
