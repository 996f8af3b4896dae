// Works in one namespace with client-go's typed, dynamic and metadata clients, and prints every answer.
// It is built in the module of examples/go-operator.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api/v1"
)

var (
	ctx       = context.Background()
	namespace = os.Args[1]
	ours      = metav1.ListOptions{LabelSelector: "ours in (yes),!other"}
	yes       = true
	steps     = map[string]any{}
	heads     []any // of the answers since the last step
)

type listener struct{ next http.RoundTripper }

func (l listener) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := l.next.RoundTrip(request)
	if err == nil {
		head := map[string]any{"protocol": answer.Proto, "status": answer.StatusCode, "audited": answer.Header.Get("Audit-Id") != ""}
		for _, name := range []string{"Warning", "Retry-After", "Cache-Control", "X-Content-Type-Options", "Etag"} {
			head[name] = answer.Header.Values(name)
		}
		heads = append(heads, head)
	}
	return answer, err
}

func step(name string) func(any, error) {
	return func(value any, err error) {
		var refusal apierrors.APIStatus
		if errors.As(err, &refusal) {
			status := refusal.Status()
			status.TypeMeta = metav1.TypeMeta{}
			value = status
		} else if err != nil {
			panic(name + ": " + err.Error())
		}
		steps[name], heads = map[string]any{"value": value, "heads": heads}, nil
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// events reads a watch until it ends, or until its initial events do.
func events(stream watch.Interface, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	defer stream.Stop()
	seen := []watch.Event{}
	for event := range stream.ResultChan() {
		if event.Type != watch.Bookmark {
			seen = append(seen, event)
		} else if must(meta.Accessor(event.Object)).GetAnnotations()[metav1.InitialEventsAnnotationKey] != "" {
			return append(seen, event), nil
		}
	}
	return seen, nil
}

func streaming() metav1.ListOptions {
	options := ours
	options.SendInitialEvents, options.AllowWatchBookmarks = &yes, true
	options.ResourceVersionMatch = metav1.ResourceVersionMatchNotOlderThan
	return options
}

func configMap(name, text string) *corev1.ConfigMap {
	named := metav1.ObjectMeta{Name: name, Labels: map[string]string{"ours": "yes"}}
	return &corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"text": text}, BinaryData: map[string][]byte{"raw": {0, 255}}}
}

func useTyped(config *rest.Config) {
	config = rest.CopyConfig(config)
	config.ContentType = "application/vnd.kubernetes.protobuf"
	core := typed.NewForConfigOrDie(config)
	maps, create := core.ConfigMaps(namespace), metav1.CreateOptions{}
	first := must(maps.Create(ctx, configMap("a", "ä<&>\u2028"), create))
	step("create")(first, nil)
	step("create large")(maps.Create(ctx, configMap("large", strings.Repeat("0123456789", 90_000)), create))
	step("create too large")(maps.Create(ctx, configMap("huge", strings.Repeat("0123456789", 320_000)), create))
	step("create again")(maps.Create(ctx, configMap("a", ""), create))
	step("create invalid")(maps.Create(ctx, configMap("Not_Valid", ""), create))
	step("create dry")(maps.Create(ctx, configMap("dry", ""), metav1.CreateOptions{DryRun: []string{"All"}}))
	step("get missing")(maps.Get(ctx, "dry", metav1.GetOptions{}))
	step("get large")(maps.Get(ctx, "large", metav1.GetOptions{}))
	changed := first.DeepCopy()
	changed.Data["text"] = "updated"
	step("update")(maps.Update(ctx, changed, metav1.UpdateOptions{}))
	step("update stale")(maps.Update(ctx, first, metav1.UpdateOptions{}))

	patch := func(name string, kind types.PatchType, body string, force *bool) {
		step(name)(maps.Patch(ctx, "a", kind, []byte(body), metav1.PatchOptions{FieldManager: name, Force: force}))
	}
	applied := "apiVersion: v1\nkind: ConfigMap\ndata: {text: applied}\n"
	patch("merge patch", types.MergePatchType, `{"data":{"merge":"1"}}`, nil)
	patch("strategic patch", types.StrategicMergePatchType, `{"data":{"merge":null,"strategic":"1"}}`, nil)
	patch("json patch", types.JSONPatchType, `[{"op":"add","path":"/data/json","value":"1"}]`, nil)
	patch("json patch fails", types.JSONPatchType, `[{"op":"test","path":"/data/json","value":"2"}]`, nil)
	patch("broken patch", types.MergePatchType, `{`, nil)
	patch("unknown patch", "text/plain", `{}`, nil)
	patch("patch warns", types.MergePatchType, `{"one":1,"two":2}`, nil)
	patch("apply conflicts", types.ApplyYAMLPatchType, applied, nil)
	patch("apply", types.ApplyYAMLPatchType, applied, &yes)

	paged := ours
	paged.Limit = 1
	page := must(maps.List(ctx, paged))
	step("first page")(page, nil)
	paged.Continue = page.Continue
	step("last page")(maps.List(ctx, paged))
	step("bad token")(maps.List(ctx, metav1.ListOptions{Limit: 1, Continue: "nonsense"}))
	step("bad selector")(maps.List(ctx, metav1.ListOptions{FieldSelector: "no=such"}))
	step("streaming list")(events(maps.Watch(ctx, streaming())))
	step("delete fails")(nil, maps.Delete(ctx, "large", *metav1.NewPreconditionDeleteOptions("other")))
	step("delete")(nil, maps.Delete(ctx, "large", metav1.DeleteOptions{}))
	since, second := ours, int64(1)
	since.ResourceVersion, since.TimeoutSeconds = first.ResourceVersion, &second
	step("watch until its timeout")(events(maps.Watch(ctx, since)))

	table := core.RESTClient().Get().Namespace(namespace).Resource("configmaps").Name("a")
	body, err := table.SetHeader("Accept", "application/json;as=Table;g=meta.k8s.io;v=v1").DoRaw(ctx)
	step("table")(json.RawMessage(body), err)
	step("not acceptable")(nil, table.SetHeader("Accept", "text/html").Do(ctx).Error())

	config.Impersonate = rest.ImpersonationConfig{UserName: "sömeone", Groups: []string{"one", "two"}, Extra: map[string][]string{"a/b": {"1", "2"}}}
	stranger := typed.NewForConfigOrDie(config)
	step("forbidden")(stranger.ConfigMaps(namespace).List(ctx, ours))
	step("forbidden watch")(events(stranger.ConfigMaps(namespace).Watch(ctx, ours)))
	review := stranger.RESTClient().Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews")
	body, err = review.SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json").Body([]byte("{}")).DoRaw(ctx)
	step("impersonated")(json.RawMessage(body), err)
}

func useDynamic(config *rest.Config) {
	resource := schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}
	client := dynamic.NewForConfigOrDie(config)
	roles := client.Resource(resource).Namespace(namespace)
	for _, name := range []string{"a:b c+d", "?x=1&y#z", "ünï;,=", "watch"} {
		role := &unstructured.Unstructured{}
		role.SetGroupVersionKind(resource.GroupVersion().WithKind("Role"))
		role.SetName(name)
		role.SetLabels(map[string]string{"ours": "yes"})
		step("apply " + name)(roles.Apply(ctx, name, role, metav1.ApplyOptions{FieldManager: "a b"}))
		step("get " + name)(roles.Get(ctx, name, metav1.GetOptions{}))
	}
	step("dynamic list")(roles.List(ctx, metav1.ListOptions{FieldSelector: `metadata.name=ünï;\,\=`}))
	step("unknown resource")(client.Resource(schema.GroupVersionResource{Group: "no.such", Version: "v1", Resource: "things"}).List(ctx, ours))

	partial := metadata.NewForConfigOrDie(config).Resource(resource).Namespace(namespace)
	step("metadata get")(partial.Get(ctx, "watch", metav1.GetOptions{}))
	step("metadata patch")(partial.Patch(ctx, "watch", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{}))
	list := must(partial.List(ctx, ours))
	for i := range list.Items {
		list.Items[i].TypeMeta = metav1.TypeMeta{} // set in the JSON that the proxy asks for, and not in protobuf
	}
	step("metadata list")(list, nil)
	step("metadata streaming list")(events(partial.Watch(ctx, streaming())))
	step("delete collection")(nil, roles.DeleteCollection(ctx, metav1.DeleteOptions{}, ours))
	step("emptied")(roles.List(ctx, ours))
}

func useDiscovery(config *rest.Config) {
	client := discovery.NewDiscoveryClientForConfigOrDie(config)
	step("version")(client.ServerVersion())
	step("groups")(client.ServerGroups())
	step("resources")(client.ServerResourcesForGroupVersion("apps/v1"))
	document := must(client.OpenAPIV3().Paths())["apis/coordination.k8s.io/v1"]
	step("openapi as json")(document.Schema("application/json"))
	step("openapi as protobuf")(document.Schema("application/com.github.proto-openapi.spec.v3@v1.0+protobuf"))
	step("health")(client.RESTClient().Get().AbsPath("/livez/ping").DoRaw(ctx))
}

func main() {
	var file kubeconfig.Config
	must(0, json.Unmarshal(must(os.ReadFile(os.Getenv("KUBECONFIG"))), &file))
	cluster, user := file.Clusters[0].Cluster, file.AuthInfos[0].AuthInfo
	config := &rest.Config{Host: cluster.Server, BearerToken: user.Token, BearerTokenFile: user.TokenFile, QPS: -1, WarningHandler: rest.NoWarnings{}}
	config.TLSClientConfig = rest.TLSClientConfig{CAData: cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return listener{next} })
	useTyped(config)
	useDynamic(config)
	useDiscovery(config)
	must(0, json.NewEncoder(os.Stdout).Encode(steps))
}
