// The HTTP/2 side of the traffic benchmark, on the transport that client-go uses.
//
//	http2 KUBECONFIG lifecycles COUNT         prints the seconds of each request, by verb
//	http2 KUBECONFIG watch COUNT REVISION     prints "open", and then the seconds that COUNT events took
package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

type kubeconfig struct {
	Clusters []struct {
		Cluster struct {
			Server    string
			Authority []byte `json:"certificate-authority-data"`
		}
	}
	Users []struct {
		User struct {
			Token       string
			Certificate []byte `json:"client-certificate-data"`
			Key         []byte `json:"client-key-data"`
		}
	}
}

type client struct {
	http          http.Client
	server, token string
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func connect(path string) *client {
	var config kubeconfig
	must(0, json.Unmarshal(must(os.ReadFile(path)), &config))
	cluster, user := config.Clusters[0].Cluster, config.Users[0].User
	settings := &tls.Config{RootCAs: x509.NewCertPool()}
	settings.RootCAs.AppendCertsFromPEM(cluster.Authority)
	if user.Key != nil {
		settings.Certificates = []tls.Certificate{must(tls.X509KeyPair(user.Certificate, user.Key))}
	}
	transport := &http.Transport{TLSClientConfig: settings, ForceAttemptHTTP2: true}
	c := &client{http.Client{Transport: transport}, cluster.Server, user.Token}
	c.call("GET", "/version", "")
	return c
}

func (c *client) send(method, path, body string) io.ReadCloser {
	request := must(http.NewRequest(method, c.server+path, bytes.NewBufferString(body)))
	request.Header.Set("Content-Type", "application/json")
	if method == "PATCH" {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response := must(c.http.Do(request))
	if response.StatusCode >= 300 || response.ProtoMajor != 2 {
		log.Fatalf("%s %s: %s %s", method, path, response.Proto, response.Status)
	}
	return response.Body
}

func (c *client) call(method, path, body string) {
	answer := c.send(method, path, body)
	defer answer.Close()
	must(0, json.Unmarshal(must(io.ReadAll(answer)), new(map[string]any)))
}

func (c *client) lifecycles(count int) map[string][]float64 {
	object := `{"metadata":{"name":"one","labels":{"bench":"yes"}},"data":{"filler":"` + strings.Repeat("x", 1000) + `"}}`
	seconds := map[string][]float64{}
	for range count {
		for _, step := range [][4]string{
			{"create", "POST", "", object},
			{"get", "GET", "/one", ""},
			{"patch", "PATCH", "/one", `{"data":{"value":"1"}}`},
			{"delete", "DELETE", "/one", ""},
		} {
			began := time.Now()
			c.call(step[1], configMaps+step[2], step[3])
			seconds[step[0]] = append(seconds[step[0]], time.Since(began).Seconds())
		}
	}
	return seconds
}

func (c *client) watch(count int, revision string) float64 {
	events := json.NewDecoder(c.send("GET", configMaps+"?watch=1&resourceVersion="+revision, ""))
	fmt.Println("open")
	began := time.Now()
	for range count {
		var event map[string]any
		must(0, events.Decode(&event))
		if event["type"] != "ADDED" && event["type"] != "DELETED" {
			log.Fatalf("unexpected event: %v", event)
		}
	}
	return time.Since(began).Seconds()
}

func main() {
	c, count, out := connect(os.Args[1]), must(strconv.Atoi(os.Args[3])), json.NewEncoder(os.Stdout)
	if os.Args[2] == "watch" {
		must(0, out.Encode(c.watch(count, os.Args[4])))
	} else {
		must(0, out.Encode(c.lifecycles(count)))
	}
}
