package slurm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestJobIDs(t *testing.T) {
	for text, want := range map[string]string{
		"7,7_3,,8_[1-4,9]": "[7 7_3 8_[1-4,9]]", "7_*": "[7]", "7_3.batch": "[7_3.batch]", "7_[0-10:4%2]": "[7_[0-8:4%2]]",
		"7_[5,1-3,2]": "[7_[1-3,5]]", "0": "[]", "x": "[]", "7_": "[]", "7_[1": "[]", "7_[3-1]": "[]", "7_[1-2:0]": "[]", "7.": "[]", "7_4000001": "[]",
	} {
		got, err := ParseJobIDs(text)
		if fmt.Sprint(got) != want || (err != nil) != (want == "[]") {
			t.Errorf("%q gave %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestASummaryComesBackFromItsTags(t *testing.T) {
	want := Summary{
		Name: "n", Partition: "p", Account: "a", Comment: "x=y, z", Command: "/s", Dir: "/d", Output: "%j", Error: "e", Nodes: 2, Tasks: 5,
		CPUsPerTask: 3, WholeCPUs: 16, Memory: 512, Gres: map[string]int64{"gpu": 2}, TimeLimit: time.Hour, Requeue: true,
		Array: Array{Ranges: []Range{{1, 9, 2}}, MaxRunning: 2},
	}
	if got := SummaryOf("n", want.Tags()); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	want.Comment = "x\xff" + strings.Repeat("é", 200)
	for index := 100; index < 500; index += 2 {
		want.Array.Ranges = append(want.Array.Ranges, Range{index, index, 1})
	}
	if got := SummaryOf("n", want.Tags()); !got.ArrayOmitted || got.Comment != "x?"+strings.Repeat("é", 123) {
		t.Errorf("what is too long for a tag gave %+v", got)
	}
}
