package am

import (
	"context"

	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/resource"
)

// Resize asks for a new size for a live container, of which it reads the ID and the Version. What size leaves
// at 0 stays as it is. A decrease happens at once and an increase when there is room; [Master.Next] then
// returns [Changed], or else [Refused]. The zero size withdraws an increase or a promotion that waits.
func (m *Master) Resize(ctx context.Context, c Container, size resource.Size) error {
	return m.change(ctx, c, &weftv1.Resize{Resources: size.Proto()})
}

// Promote makes an opportunistic container a guaranteed one, when there is room. It is answered as Resize is.
func (m *Master) Promote(ctx context.Context, c Container) error {
	return m.change(ctx, c, &weftv1.Resize{Opportunistic: new(false)})
}

// Demote makes a guaranteed container an opportunistic one. It is answered as Resize is.
func (m *Master) Demote(ctx context.Context, c Container) error {
	return m.change(ctx, c, &weftv1.Resize{Opportunistic: new(true)})
}

func (m *Master) change(ctx context.Context, c Container, r *weftv1.Resize) error {
	r.ContainerId, r.Version = c.ID.String(), c.Version
	return m.send(ctx, &weftv1.AllocateRequest{Resizes: []*weftv1.Resize{r}})
}
