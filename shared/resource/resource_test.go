package resource_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/weftrm/weft/shared/resource"
)

func TestParseMemory(t *testing.T) {
	for s, want := range map[string]resource.Memory{
		"512": 512, "512M": 512, "512m": 512, "512MB": 512, "512Mi": 512, "512 MiB": 512, "010": 10,
		"1.5G": 1536, ".5g": 512, "0.1G": 103, "2048k": 2, "1T": 1 << 20,
	} {
		for _, s := range []string{s, " " + s + " "} {
			if got, err := resource.ParseMemory(s); got != want || err != nil {
				t.Errorf("%q: got %d, %v; want %d", s, got, err, want)
			}
		}
	}
	for _, s := range []string{"", "G", "-1G", "1,5G", "512B", "1e3", "1X", "9999999999999999T"} {
		if got, err := resource.ParseMemory(s); err == nil {
			t.Errorf("%q parsed as %d", s, got)
		}
	}
}

func TestParseCores(t *testing.T) {
	for s, want := range map[string]resource.Cores{"2": 2000, "0.5": 500, ".001": 1, "1.0000": 1000} {
		if got, err := resource.ParseCores(s); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", s, got, err, want)
		}
	}
	for _, s := range []string{"", "-1", "0.0005", "NaN", "1/2", "500m", "99999999999999999"} {
		if got, err := resource.ParseCores(s); err == nil {
			t.Errorf("%q parsed as %d", s, got)
		}
	}
}

func TestSizesSurviveEveryEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		amount := rapid.Int64Range(0, 1<<45)
		size := resource.Size{Memory: resource.Memory(amount.Draw(t, "mib")), VCores: resource.Cores(amount.Draw(t, "milli"))}
		if got := resource.FromProto(size.Proto()); !reflect.DeepEqual(got, size) {
			t.Errorf("protobuf turned %v into %v", size, got)
		}
		if got, err := resource.ParseMemory(size.Memory.String()); got != size.Memory || err != nil {
			t.Errorf("text turned %v into %v, %v", size.Memory, got, err)
		}
		var got resource.Size
		data, _ := json.Marshal(size)
		if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, size) {
			t.Errorf("JSON turned %v into %v, %v", size, got, err)
		}
	})
}
