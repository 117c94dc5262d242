package index

import (
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

func TestOutlinesAreFilteredAndPagedWithinAnApplication(t *testing.T) {
	const containers, skips = 10, 2500 // a page holds about 1,900 of these skips
	s := newStory(1)
	ended, large := s.submit(), s.submit()
	s.finish(ended)
	for range containers {
		s.grant(large)
	}
	for range 4 {
		s.end(0, 0)
	}
	for range skips {
		s.skip(large)
	}
	s.now = s.now.Add(time.Hour)
	s.finish(s.submit())
	x := open(t, t.TempDir(), s.records)

	type found struct {
		apps                     []int32
		containers, skips, pages int
	}
	for _, c := range []struct {
		request *weftv1.OutlineHistoryRequest
		want    found
	}{
		{&weftv1.OutlineHistoryRequest{}, found{[]int32{1, 2, 3}, containers, skips, 2}},
		{&weftv1.OutlineHistoryRequest{DetailedType: "other"}, found{[]int32{1, 2, 3}, 1 + containers - 4, 0, 1}},
		{&weftv1.OutlineHistoryRequest{Live: true}, found{[]int32{2}, containers, skips, 2}},
		{&weftv1.OutlineHistoryRequest{LiveSinceMs: s.now.UnixMilli()}, found{[]int32{2, 3}, containers, skips, 2}},
		{&weftv1.OutlineHistoryRequest{Numbers: []int32{3, 1, 9}, TagPrefixes: []string{"t"}}, found{[]int32{1, 3}, 0, 0, 1}},
	} {
		var got found
		for r, more := proto.CloneOf(c.request), true; more; got.pages++ {
			reply := must(x.Outline(t.Context(), r))
			for _, app := range reply.GetApplications() {
				got.apps = slices.Compact(append(got.apps, app.GetNumber()))
				got.containers, got.skips = got.containers+len(app.GetContainers()), got.skips+len(app.GetSkips())
				if len(app.GetTags()) != 2-len(r.GetTagPrefixes()) {
					t.Errorf("%v: the tags are %q", c.request, app.GetTags())
				}
			}
			r.Page, more = reply.GetNextPage(), reply.GetMore()
		}
		if !slices.Equal(got.apps, c.want.apps) || got.containers != c.want.containers || got.skips != c.want.skips || got.pages != c.want.pages {
			t.Errorf("%v: got %+v, want %+v", c.request, got, c.want)
		}
	}
}

// It has 10,000 live applications that have been outlined before, and leaves out NATS.
func BenchmarkOutline(b *testing.B) {
	s := newStory(1)
	for range 10_000 {
		s.submit()
	}
	x := open(b, b.TempDir(), s.records)
	outline := func() {
		for r, more := (&weftv1.OutlineHistoryRequest{Live: true, TagPrefixes: []string{"t"}}), true; more; {
			reply := must(x.Outline(b.Context(), r))
			must(proto.Marshal(reply))
			r.Page, more = reply.GetNextPage(), reply.GetMore()
		}
	}
	outline()
	for b.Loop() {
		outline()
	}
}
