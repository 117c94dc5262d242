package resource_test

import (
	"testing"

	"github.com/weftrm/weft/shared/resource"
)

func FuzzAmounts(f *testing.F) {
	for _, seed := range []string{"512M", "1.5 GiB", "0.1g", ".5", "2.", "1025k", "0.0001", "010", "9223372036854775807", "9007199254740993", "-1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if memory, err := resource.ParseMemory(text); err == nil {
			if again, err := resource.ParseMemory(memory.String()); again != memory || err != nil {
				t.Errorf("%q is %d MiB, which prints as %v and reads as %d, %v", text, memory, memory, again, err)
			}
		}
		if cores, err := resource.ParseCores(text); err == nil {
			if again, err := resource.ParseCores(cores.String()); again != cores || err != nil {
				t.Errorf("%q is %d millicores, which prints as %v and reads as %d, %v", text, cores, cores, again, err)
			}
		}
	})
}
