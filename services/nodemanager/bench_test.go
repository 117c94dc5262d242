package nodemanager

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/services/internal/config"
	"github.com/weftrm/weft/shared/launch"
)

// BenchmarkLaunch is the node's whole cost for a task that does nothing, with 32 ordered at a time.
func BenchmarkLaunch(b *testing.B) {
	c := newCluster(b)
	c.startManager()
	ends := make(chan int, 32)
	c.override("report", func(request proto.Message) error {
		r, _ := request.(*weftv1.ReportRequest)
		ends <- len(r.GetExits())
		return nil
	})
	b.ResetTimer()
	for ordered, ended := 0, 0; ended < b.N; ended += <-ends {
		var orders []*weftv1.Order
		for ; ordered < min(b.N, ended+32); ordered++ {
			orders = append(orders, start(ordered, launch.Spec{Command: []string{"true"}}))
		}
		c.order(orders...)
	}
	b.StopTimer()
}

// BenchmarkSuccessors is the same for tasks that follow each other in so many rooms, as the manager and as another account.
func BenchmarkSuccessors(b *testing.B) {
	for _, runAs := range []config.RunAs{config.RunAsSelf, config.RunAsSubmitter} {
		for _, rooms := range []int{2, 32} {
			b.Run(fmt.Sprint(runAs, "/", rooms), func(b *testing.B) {
				c := newSharedCluster(b, runAs)
				c.startManager()
				reports := make(chan *weftv1.ReportRequest, b.N)
				c.override("report", func(request proto.Message) error {
					r, _ := request.(*weftv1.ReportRequest)
					reports <- r
					return nil
				})
				b.ResetTimer()
				for ordered, ended, free := 0, 0, rooms; ended < b.N; {
					var orders []*weftv1.Order
					for ; ordered < min(b.N, ended+256); ordered++ {
						order := start(ordered, launch.Spec{Command: []string{"/bin/true"}})
						if free > 0 {
							orders, free = append(orders, grouped(order)), free-1
						} else {
							orders = append(orders, successor(order))
						}
					}
					c.order(orders...)
					for _, exit := range (<-reports).GetExits() {
						ended++
						if exit.GetSuccessorId() == "" {
							free++
						}
					}
				}
				b.StopTimer()
			})
		}
	}
}
