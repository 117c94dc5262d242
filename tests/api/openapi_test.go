package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/tests/internal/cluster"
)

// described is the OpenAPI description that web serves, and which of its operations have succeeded.
type described struct {
	doc    *openapi3.T
	router routers.Router
	used   map[string]bool
}

func describe(t *testing.T, url string) *described {
	t.Helper()
	_, text := cluster.HTTPGet(t, url+"/openapi.yaml")
	doc, err := openapi3.NewLoader().LoadFromData([]byte(text))
	if err == nil {
		err = doc.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	d := &described{doc: doc, used: map[string]bool{}}
	for _, item := range doc.Paths.Map() {
		for _, op := range item.Operations() {
			d.used[op.OperationID] = false
			for _, reply := range op.Responses.Map() {
				closeSchema(reply.Value.Content.Get("application/json").Schema.Value)
			}
		}
	}
	if d.router, err = gorillamux.NewRouter(doc); err != nil {
		t.Fatal(err)
	}
	return d
}

// closeSchema makes a field that is not described an error. For clients it is not, since replies may grow.
func closeSchema(s *openapi3.Schema) {
	for _, part := range s.AllOf {
		closeSchema(part.Value)
		all := openapi3.Schemas{}
		maps.Copy(all, s.Properties)
		maps.Copy(all, part.Value.Properties)
		s.Properties, s.Required = all, slices.Concat(s.Required, part.Value.Required)
	}
	s.AllOf = nil
	if s.Type.Is("object") && s.AdditionalProperties.Schema == nil {
		s.AdditionalProperties.Has = new(false)
	}
	for _, field := range s.Properties {
		closeSchema(field.Value)
	}
	if s.Items != nil {
		closeSchema(s.Items.Value)
	}
}

// check fails the test if a reply is not as described, or if a request that succeeded is not.
func (d *described) check(t *testing.T, request *http.Request, got webReply) {
	t.Helper()
	route, params, err := d.router.FindRoute(request)
	if err != nil {
		if got.Status == http.StatusOK {
			t.Errorf("%s works, and is not described", request.URL.Path)
		}
		return
	}
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}
	asked := &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route, Options: options}
	err = openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: asked, Status: got.Status, Header: got.Header, Body: io.NopCloser(strings.NewReader(got.Body)),
	})
	if err == nil && got.Status == http.StatusOK {
		d.used[route.Operation.OperationID], err = true, openapi3filter.ValidateRequest(t.Context(), asked)
	}
	if err != nil {
		t.Errorf("%s %s: %.1500v", request.Method, request.URL, err)
	}
}

// webUser makes requests with a token, and checks every reply of the JSON API against its description.
type webUser struct {
	client.WebToken
	t   *testing.T
	api *described
}

type webReply struct {
	Status int
	Header http.Header
	Body   string
}

func signInToWeb(t *testing.T, c *cluster.Cluster, config string, flags ...string) webUser {
	t.Helper()
	token := c.SignIn(config, flags...)
	return webUser{token, t, describe(t, token.URL)}
}

// do takes a line such as POST /api/v1/apps/ID/move {"queue":"a"}, and pairs of a header's name and value.
func (u webUser) do(line string, headers ...string) webReply {
	u.t.Helper()
	words := append(strings.SplitN(line, " ", 3), "")
	request, err := http.NewRequestWithContext(u.t.Context(), words[0], u.URL+words[1], strings.NewReader(words[2]))
	if err != nil {
		u.t.Fatal(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if u.Token != "" {
		request.Header.Set("Authorization", "Bearer "+u.Token)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		u.t.Fatal(err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		u.t.Fatal(err)
	}
	got := webReply{reply.StatusCode, reply.Header, string(body)}
	if strings.HasPrefix(words[1], "/api/") && request.Host == "" {
		request.Body, _ = request.GetBody() // it cannot fail for a string
		u.api.check(u.t, request, got)
	}
	return got
}

// want checks a reply's status, and that its body has each phrase.
func (u webUser) want(line string, status int, phrases ...string) {
	u.t.Helper()
	got := u.do(line)
	if got.Status != status || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got.Body, p) }) {
		u.t.Errorf("%.200s: got %d %.1500s\nwant %d with %q", line, got.Status, got.Body, status, phrases)
	}
}

// pick gets a path, and prints the values at places in its JSON, such as apps.app.*.id, with spaces between.
func (u webUser) pick(path string, places ...string) string {
	u.t.Helper()
	got := u.do("GET " + path)
	decoder := json.NewDecoder(bytes.NewBufferString(got.Body))
	decoder.UseNumber()
	var root any
	if err := decoder.Decode(&root); err != nil || got.Status != http.StatusOK {
		u.t.Fatalf("%s: %d %s", path, got.Status, got.Body)
	}
	var found []string
	for _, place := range places {
		found = append(found, valuesAt(root, strings.Split(place, "."))...)
	}
	return strings.Join(found, " ")
}

func valuesAt(value any, keys []string) (found []string) {
	if len(keys) == 0 {
		return []string{fmt.Sprint(value)}
	}
	if keys[0] != "*" {
		object, _ := value.(map[string]any)
		return valuesAt(object[keys[0]], keys[1:])
	}
	list, _ := value.([]any)
	for _, item := range list {
		found = append(found, valuesAt(item, keys[1:])...)
	}
	return found
}

// expect waits for values, since history is a moment behind.
func (u webUser) expect(want, path string, places ...string) {
	u.t.Helper()
	last := want
	cluster.Eventually(u.t, fmt.Sprintf("%s %v to be %q", path, places, want), func() bool {
		got := u.pick(path, places...)
		if got != want && got != last {
			u.t.Logf("%s %v is %q", path, places, got)
		}
		last = got
		return got == want
	})
}

// wantAllDescribed checks that every operation has been used, and takes just the parameters that are described.
func (u webUser) wantAllDescribed() {
	for id, used := range u.api.used {
		if !used {
			u.t.Errorf("%s has never succeeded", id)
		}
	}
	for path, item := range u.api.doc.Paths.Map() {
		for method, op := range item.Operations() {
			var names []string
			for _, p := range op.Parameters {
				if p.Value.In == "query" {
					names = append(names, p.Value.Name)
				}
			}
			if slices.Sort(names); len(names) == 0 {
				names = []string{"none"}
			}
			line := method + " /api/v1" + strings.NewReplacer("{", "", "}", "").Replace(path)
			u.want(line+"?unknown", http.StatusBadRequest, "takes "+strings.Join(names, ", ")+`"`)
			webUser{client.WebToken{URL: u.URL}, u.t, u.api}.want(line, http.StatusUnauthorized, "weft ui --token")
		}
	}
}
