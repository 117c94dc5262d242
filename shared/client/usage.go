package client

import (
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
	"github.com/weftrm/weft/shared/ids"
	"github.com/weftrm/weft/shared/resource"
	"github.com/weftrm/weft/shared/status"
)

// Usage is what an application waits for, holds besides its guaranteed containers, and has had.
type Usage struct {
	Reserved            resource.Size `json:"reserved"`
	Pending             resource.Size `json:"pending"`
	Opportunistic       resource.Size `json:"opportunistic"` // running or queued
	PreemptedContainers int64         `json:"preempted_containers"`
	Preempted           resource.Size `json:"preempted"`       // the sum of their sizes
	ReReservations      int64         `json:"re_reservations"` // how often a reservation lapsed or was taken over
	MemoryMiBSeconds    float64       `json:"memory_mib_seconds"`
	VCoreSeconds        float64       `json:"vcore_seconds"`
	QueueShare          float64       `json:"queue_share"` // its dominant share of its queue's maximum, from 0 to 1
	ClusterShare        float64       `json:"cluster_share"`

	Locality []LocalityCount `json:"locality"` // its containers so far, other than masters

	SuccessorContainers int64 `json:"successor_containers"` // those of them that their nodes started as successors
}

// LocalityCount counts containers by the locality that was asked for, and the one that they got.
type LocalityCount struct {
	Asked      status.Locality `json:"asked"` // NODE if their asks named hosts, RACK if only racks, and else NONE
	Got        status.Locality `json:"got"`
	Containers int64           `json:"containers"`
}

// Reservation is room on a node that is held for one container.
type Reservation struct {
	Ask        ids.Ask       `json:"ask_id"` // 0 for a master or a resize
	Node       ids.Node      `json:"node"`
	Resources  resource.Size `json:"resources"`
	Preempting bool          `json:"preempting"` // preemption is making the room
}

// Blacklist is where an application's master wants no containers.
type Blacklist struct {
	Hosts []ids.Node `json:"hosts"`
	Racks []string   `json:"racks"`
}

func usageFromProto(p *weftv1.Usage) Usage {
	locality := make([]LocalityCount, len(p.GetLocality()))
	for i, c := range p.GetLocality() {
		locality[i] = LocalityCount{status.Locality(c.GetAsked().String()), status.Locality(c.GetGot().String()), c.GetContainers()}
	}
	return Usage{
		Reserved: resource.FromProto(p.GetReserved()), Pending: resource.FromProto(p.GetPending()), Opportunistic: resource.FromProto(p.GetOpportunistic()),
		PreemptedContainers: p.GetPreemptedContainers(), Preempted: resource.FromProto(p.GetPreempted()), ReReservations: p.GetReReservations(),
		MemoryMiBSeconds: p.GetMemoryMibSeconds(), VCoreSeconds: p.GetVcoreSeconds(), QueueShare: p.GetQueueShare(), ClusterShare: p.GetClusterShare(),
		Locality: locality, SuccessorContainers: p.GetSuccessorContainers(),
	}
}

func reservationsFromProto(sent []*weftv1.Reservation) []Reservation {
	reservations := make([]Reservation, len(sent))
	for i, r := range sent {
		reservations[i] = Reservation{ids.Ask(r.GetAskId()), ids.Node(r.GetNode()), resource.FromProto(r.GetResources()), r.GetPreempting()}
	}
	return reservations
}

func blacklistFromProto(p *weftv1.Blacklist) Blacklist {
	list := Blacklist{Hosts: []ids.Node{}, Racks: append([]string{}, p.GetRacks()...)}
	for _, host := range p.GetHosts() {
		list.Hosts = append(list.Hosts, ids.Node(host))
	}
	return list
}
