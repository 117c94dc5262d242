package client

import (
	"context"
	"time"

	"github.com/weftrm/weft/internal/rpc"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
)

// Storage is what takes room in a cluster's stores. Its sizes are in bytes, as they are charged: each stored piece
// counts for a few hundred more than it has.
type Storage struct {
	FilesCapacity int64         `json:"files_capacity_bytes"` // the setting storage.files
	LogsCapacity  int64         `json:"logs_capacity_bytes"`  // the setting storage.logs
	Users         []UserStorage `json:"users"`
	Holdings      []Holding     `json:"holdings"`
}

// UserStorage is what one user holds.
type UserStorage struct {
	User  ids.User `json:"user"`
	Files int64    `json:"files_bytes"` // uploads, results, and standard output that is data
	Taken int64    `json:"taken_bytes"` // the part of Files that a run has printed, and that is dropped when room is short
	Logs  int64    `json:"logs_bytes"`
	Room  int64    `json:"room_bytes"`  // how much more the user could store now
	Quota int64    `json:"quota_bytes"` // 0 is none
}

// Holding is what is stored for an application, or an upload that no application keeps.
type Holding struct {
	ID      string    `json:"id"` // the application's, or the upload's SHA-256
	User    ids.User  `json:"user"`
	Uploads int64     `json:"uploads_bytes"` // one that several applications keep counts for the newest
	Results int64     `json:"results_bytes"`
	Output  int64     `json:"output_bytes"`
	Logs    int64     `json:"logs_bytes"`
	UsedAt  time.Time `json:"used_at"`
	Live    bool      `json:"live"` // a live application needs it, so it cannot be removed
}

// Storage reports every user's sums, and the holdings of one. With no user, those are the caller's or, for an admin, everyone's.
func (c *Client) Storage(ctx context.Context, user ids.User) (*Storage, error) {
	s := &Storage{Users: []UserStorage{}, Holdings: []Holding{}}
	for request := (&weftv1.ListFilesRequest{User: string(user)}); ; {
		var reply weftv1.ListFilesReply
		if err := c.conn.Call(ctx, "files-list", request, &reply); err != nil {
			return nil, err
		}
		s.FilesCapacity, s.LogsCapacity = reply.GetFilesCapacity(), reply.GetLogsCapacity()
		for _, u := range reply.GetUsers() {
			s.Users = append(s.Users, UserStorage{ids.User(u.GetUser()), u.GetFiles(), u.GetTaken(), u.GetLogs(), u.GetRoom(), u.GetQuota()})
		}
		for _, h := range reply.GetHoldings() {
			s.Holdings = append(s.Holdings, Holding{
				h.GetId(), ids.User(h.GetUser()), h.GetUploads(), h.GetResults(), h.GetOutput(), h.GetLogs(), rpc.Time(h.GetUsedAt()), h.GetLive(),
			})
		}
		request.Page = reply.GetNextPage()
		if !reply.GetMore() {
			return s, nil
		}
	}
}

// Removal says what to remove. Set exactly one of ID, Unused and Unknown.
type Removal struct {
	ID      string   // that of a [Holding]
	Unused  bool     // every upload that no application keeps or needs
	Unknown bool     // for admins: blobs in S3 from before the last restore, which the cluster knows nothing of
	User    ids.User // whose uploads are meant; by default the caller's
}

// Removed is what a [Removal] freed.
type Removed struct {
	Bytes int64 `json:"freed_bytes"`
	Blobs int64 `json:"unknown_blobs"`
}

// RemoveFiles frees room. For an application that is its results, its output and the uploads that only it keeps.
func (c *Client) RemoveFiles(ctx context.Context, r Removal) (removed Removed, err error) {
	for request := (&weftv1.RemoveFilesRequest{Id: r.ID, Unused: r.Unused, Unknown: r.Unknown, User: string(r.User)}); ; {
		var reply weftv1.RemoveFilesReply
		err := c.conn.Call(ctx, "files-remove", request, &reply)
		removed = (Removed{removed.Bytes + reply.GetFreed(), removed.Blobs + reply.GetBlobs()})
		if err != nil || !reply.GetMore() {
			return removed, err
		}
	}
}

// SetQuota limits the bytes of a user's uploads, results and standard output together. 0 is no limit. It is for admins.
func (c *Client) SetQuota(ctx context.Context, user ids.User, bytes int64) error {
	return c.conn.Call(ctx, "files-quota", &weftv1.SetQuotaRequest{User: string(user), Bytes: bytes}, new(weftv1.Reply))
}
