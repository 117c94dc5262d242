package yamlfile

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weftrm/weft/shared/resource"
)

// Size is written {memory: 256M, vcores: 0.5, gpu: 1}. A key that is left out leaves its part as it was.
type Size = resource.Size

// otherWords are what other systems call memory and vcores.
var otherWords = map[string]string{"mem": "memory", "ram": "memory", "memorymib": "memory", "cpu": "vcores", "cpus": "vcores"}

func (d *decoder) size(node *yaml.Node, into *Size, at place) error {
	entries, err := d.entries(node, at, fold)
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := strings.ToLower(strings.TrimSpace(e.key.Value))
		if err := checkResource(name); err != nil {
			return d.errorf(e.key, "unknown key %.80q; %w", e.key.Value, err)
		}
		value, err := d.visit(e.value, at)
		if err != nil {
			return err
		}
		if err := d.scalar(value, func(text string) error { return setResource(into, name, text) }, at.under(name)); err != nil {
			return err
		}
	}
	return nil
}

// checkResource refuses a slip for memory or vcores. Any other key is a counted resource, so the slip
// would be taken for one, and its application would wait for ever for a node that has it.
func checkResource(name string) error {
	if strings.Contains(name, ":") {
		return fmt.Errorf("put a space after the colon in %.80q", name)
	}
	meant, edits := nearest(name, []string{"memory", "vcores"})
	if word, ok := otherWords[fold(name)]; ok {
		meant, edits = word, 0
	}
	if name != meant && edits <= 2 {
		return fmt.Errorf("the nearest known key is %q", meant)
	}
	return nil
}

func setResource(size *Size, name, text string) (err error) {
	switch name {
	case "memory":
		size.Memory, err = resource.ParseMemory(text)
	case "vcores":
		size.VCores, err = resource.ParseCores(text)
	default:
		n, err := parseInt(strings.TrimSpace(text), 64)
		if err != nil || n < 0 {
			return fmt.Errorf("%.80q is not a count, such as 0 or 2; only memory and vcores have units and fractions", text)
		}
		if size.Others == nil {
			size.Others = map[string]int64{}
		}
		size.Others[name] = n
	}
	return err
}
