package request

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weftrm/weft/shared/client"
	"github.com/weftrm/weft/shared/resource"
)

func TestTimeLimitsAreRoundedUpToMinutes(t *testing.T) {
	for text, minutes := range map[string]int{
		"0": 0, "-1": 0, "infinite": 0, "1": 1, "0:30": 1, "1:30": 2, "90:90": 92, "1:2:3": 63, "1-2": 1560, "1-2:3": 1563, "1-2:3:4": 1564,
		"": -1, "abc": -1, "1:2:3:4": -1, "1-": -1, "1-2-3": -1, "1.5": -1, "4000000000-0": -1,
	} {
		if got, ok := parseTimeLimit(text); ok != (minutes >= 0) || ok && got != time.Duration(minutes)*time.Minute {
			t.Errorf("%q gave %v, %v; want %d minutes", text, got, ok, minutes)
		}
	}
}

func TestBeginTimes(t *testing.T) {
	now := time.Date(2027, 2, 1, 14, 0, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"now": "2027-02-01 14:00:00", "now+90": "2027-02-01 14:01:30", "now+2minutes": "2027-02-01 14:02:00", "NOW+1day": "2027-02-02 14:00:00",
		"noon": "2027-02-02 12:00:00", "teatime": "2027-02-01 16:00:00", "4:00pm": "2027-02-01 16:00:00", "tomorrow": "2027-02-02 00:00:00",
		"2027-03-01T12:00": "2027-03-01 12:00:00", "03/01/27-12:00": "2027-03-01 12:00:00", "030127": "2027-03-01 00:00:00",
		"01/15": "2028-01-15 00:00:00", "now+1w": "", "now5": "", "4PM": "", "25:00": "", "now+2000000000weeks": "",
	} {
		if got, ok := parseBegin(text, now); ok != (want != "") || ok && got.Format(time.DateTime) != want {
			t.Errorf("%q gave %v, %v; want %q", text, got, ok, want)
		}
	}
}

func TestAJobGetsTheFewestNodesThatHoldIt(t *testing.T) {
	capacity := resource.Size{Memory: 32 * resource.GiB, VCores: 8 * resource.Core}
	plain := client.Node{Capacity: capacity}
	capacity.Others = map[string]int64{resource.GPU: 2}
	withGPUs := client.Node{Capacity: capacity, Attributes: map[string]string{"card": "a100"}}
	const noFit = "Requested node configuration is not available"
	for args, want := range map[string]string{ // nodes, tasks, and the CPUs, MiB and GPUs of each node
		"":                                  "1 1 1 0 0",
		"-n4 -c2 --mem-per-cpu=1G":          "1 4 8 8192 0",
		"-n9 --mem=1500k":                   "2 9 5 2 0",
		"-N2":                               "2 2 1 0 0",
		"-N2 -n1":                           "1 1 1 0 0",
		"-N2 --ntasks-per-node=3":           "2 6 3 0 0",
		"-n6 --ntasks-per-node=2":           "3 6 2 0 0",
		"-N1-3 -n12":                        "2 12 6 0 0",
		"--exclusive":                       "1 1 8 32768 0",
		"--mem=0":                           "1 1 1 32768 0",
		"--mem-per-cpu=0":                   "1 1 1 32768 0",
		"--gres=gpu":                        "1 1 1 0 1",
		"--gres=gpu:a100:2 --mem-per-gpu=5": "1 1 1 10 2",
		"--gpus=4 --cpus-per-gpu=3":         "2 2 6 0 2",
		"-n2 --gpus-per-task=1 -C card":     "1 2 2 0 2",
		"--gpus=2 --ntasks-per-gpu=2":       "1 4 4 0 2",
		"-c9":                               noFit,
		"-N1 -n9":                           noFit,
		"-n33":                              noFit,
		"--mem=33G":                         noFit,
		"--gpus-per-node=3":                 noFit,
		"-N1 -n2 --ntasks-per-node=1":       noFit,
		"-n1000000 -c1000000 --mem-per-cpu=4000T": noFit,
		"--gres=gpu:h100:1":                       "Invalid feature specification",
	} {
		r, p := New(), new(Plan)
		_, err := r.Options().Parse(strings.Fields(args))
		if err == nil {
			err = r.placeOn(p, []client.Node{plain, plain, withGPUs, withGPUs})
		}
		got := fmt.Sprint(err)
		if j := p.Job; err == nil {
			got = fmt.Sprint(j.Nodes, j.Tasks, int64(j.NodeSize().VCores/resource.Core), int64(j.Memory), j.Gres[resource.GPU])
		}
		if got, _, _ = strings.Cut(got, ":"); got != want {
			t.Errorf("%q gave %s, want %s", args, got, want)
		}
	}
}
