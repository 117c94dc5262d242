package wire

import (
	"math"
	"testing"

	hadooppb "github.com/weftrm/weft/schemas/hadoop"
)

func TestACustomResourceIsCountedWithItsUnit(t *testing.T) {
	for _, c := range []struct {
		value int64
		unit  string
		want  int64
	}{{2, "", 2}, {2, "G", 2e9}, {3, "Ki", 3072}, {2000, "m", 2}, {1, "m", 1}, {1e6, "P", math.MaxInt64}, {-1, "m", -1}} {
		asked := &hadooppb.Resource{Amounts: []*hadooppb.Resource_Amount{{Kind: new("disk"), Value: &c.value, Units: &c.unit}}}
		if got := Size(asked).Others["disk"]; got != c.want {
			t.Errorf("%d%s is %d, want %d", c.value, c.unit, got, c.want)
		}
	}
}
