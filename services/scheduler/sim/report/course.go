package report

import "github.com/weftrm/weft/shared/status"

// Course is enough of what happened in a simulation to draw it. Its size is bounded, whatever the scenario's.
type Course struct {
	Step     Seconds      `json:"step_s"` // the length of a period; the last one ends with the simulation
	Capacity []Use        `json:"capacity"`
	Queues   []QueueUse   `json:"queues"`
	Apps     []AppHistory `json:"apps"` // evenly chosen, if there are many
}

// Use is the mean amount of one period.
type Use struct {
	VCores float32 `json:"vcores"`
	Memory float32 `json:"memory_mib"`
}

// QueueUse is what a queue's guaranteed containers held in each period.
type QueueUse struct {
	Name    string `json:"name"` // empty for the sum of those that held least, if there are many
	Periods []Use  `json:"periods"`
}

// AppHistory is an application with its containers.
type AppHistory struct {
	App
	Containers []Container `json:"containers"` // evenly chosen, if there are many
}

// Container is the life of one container.
type Container struct {
	From   Seconds      `json:"from_s"`
	To     *Seconds     `json:"to_s"` // nil while it runs, as is Exit
	Exit   *status.Exit `json:"exit_status"`
	Node   string       `json:"node"`
	Master bool         `json:"master,omitempty"`
}
