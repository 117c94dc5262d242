package pages

import (
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"html/template"
	"io"
	"path"
	"regexp"
)

//go:embed simulation.html
var simulationHTML string

var imports = regexp.MustCompile(`(?m)^(import .* from ')(\.[^']*)';$`)

// WriteSimulation writes a page that needs no other file, and draws data as static/simulation.js expects it.
func WriteSimulation(w io.Writer, title string, data any) error {
	modules := map[string]string{}
	if err := inline(modules, "static/simulation.js"); err != nil {
		return err
	}
	var styles template.CSS
	for _, name := range []string{"base", "parts", "charts"} {
		text, err := files.ReadFile("static/styles/" + name + ".css")
		if err != nil {
			return err
		}
		styles += template.CSS(text) //nolint:gosec // it is embedded
	}
	page, err := template.New("").Parse(simulationHTML)
	if err != nil {
		return err
	}
	importMap, err := json.Marshal(map[string]any{"imports": modules})
	if err != nil {
		return err
	}
	//nolint:gosec // it is made of embedded files, and the template does not know that an import map is JSON
	return page.Execute(w, map[string]any{"Title": title, "Styles": styles, "Map": template.HTML(importMap), "Data": data})
}

// inline adds a module, and all that it imports, to an import map. A data: URL has no folder, so relative imports
// become the names in the map.
func inline(modules map[string]string, name string) error {
	if modules[name] != "" {
		return nil
	}
	source, err := files.ReadFile(name)
	if err != nil {
		return err
	}
	var needed []string
	text := imports.ReplaceAllStringFunc(string(source), func(line string) string {
		parts := imports.FindStringSubmatch(line)
		needed = append(needed, path.Join(path.Dir(name), parts[2]))
		return parts[1] + needed[len(needed)-1] + "';"
	})
	modules[name] = "data:text/javascript;base64," + base64.StdEncoding.EncodeToString([]byte(text))
	for _, other := range needed {
		if err := inline(modules, other); err != nil {
			return err
		}
	}
	return nil
}
