package web

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/services/web/internal/api"
)

// The tests of a live cluster check parameters and replies, but cannot see a route that is not described.
func TestTheDescriptionHasJustTheRoutesThatExist(t *testing.T) {
	var doc struct{ Paths map[string]map[string]any }
	if err := yaml.Unmarshal(description, &doc); err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, item := range doc.Paths {
		delete(item, "parameters")
		for method := range item {
			described = append(described, strings.ToUpper(method)+" /api/v1"+path)
		}
	}
	for _, route := range api.Routes(config.Yarn{}) {
		served = append(served, route.Method+" "+route.Path)
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Errorf("described: %q\nserved: %q", described, served)
	}
}
