// An operator for an image: it answers each ConfigMap labelled greet=me with another, and refuses one named "rude".
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	account    = "/var/run/secrets/kubernetes.io/serviceaccount/"
	configMaps = "/api/v1/namespaces/default/configmaps"
)

var (
	pod    = flag.String("pod", "", "its pod's name")
	server = flag.String("server", os.ExpandEnv("$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT"), "the apiserver")
	client = http.Client{}
)

type object struct{ Metadata struct{ Name string } }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func call(method, query, body string) (*http.Response, error) {
	request := must(http.NewRequest(method, "https://"+*server+configMaps+query, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+string(must(os.ReadFile(account+"token"))))
	request.Header.Set("Content-Type", "application/json")
	return client.Do(request)
}

func greet(name string) error {
	fmt.Println("greeting", name)
	body := fmt.Sprintf(`{"metadata": {"name": "to-%s"}, "data": {"by": %q, "tone": %q}}`, name, *pod, os.Getenv("TONE"))
	response, err := call("POST", "", body)
	if err != nil {
		return err
	}
	response.Body.Close()
	fmt.Println("greeted", name, response.StatusCode)
	if response.StatusCode >= 500 {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func watch() error {
	response, err := call("GET", "?watch=true&labelSelector=greet", "")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for events := json.NewDecoder(response.Body); err == nil; {
		var event struct {
			Type   string
			Object object
		}
		if err = events.Decode(&event); event.Type == "ADDED" {
			err = greet(event.Object.Metadata.Name)
		}
	}
	return err
}

func admit(reply http.ResponseWriter, request *http.Request) {
	var review struct {
		Request struct{ UID, Name string }
	}
	json.NewDecoder(request.Body).Decode(&review)
	if review.Request.Name == "fatal" {
		fmt.Print("last words")
		os.Exit(3)
	}
	reply.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(reply, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q, "allowed": %t}}`,
		review.Request.UID, review.Request.Name != "rude")
}

func main() {
	flag.Parse()
	ending := make(chan os.Signal, 1)
	signal.Notify(ending, syscall.SIGTERM)
	fmt.Println("starting")
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(must(os.ReadFile(account + "ca.crt")))
	client.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}
	go http.ListenAndServe(":8081", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	go http.ListenAndServeTLS(":9443", "/certs/tls.crt", "/certs/tls.key", http.HandlerFunc(admit))
	go func() {
		for {
			fmt.Fprintln(os.Stderr, "the watch ended:", watch())
			time.Sleep(200 * time.Millisecond)
		}
	}()
	<-ending
	fmt.Println("stopping")
}
