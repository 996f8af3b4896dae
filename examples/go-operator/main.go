// A tiny operator that makes one backup for each labelled ConfigMap. With --buggy, it only believes so.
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
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

var buggy = flag.Bool("buggy", false, "give each backup a new name, so that a retry makes another")

func main() {
	flag.Parse()
	config, err := rest.InClusterConfig()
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
	if *buggy {
		backup.GenerateName = source.Name + "-"
	} else {
		backup.Name = source.Name + "-backup"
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
