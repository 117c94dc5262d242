// Package nodemanager owns the processes on one machine. It runs what the resource tracker orders, at
// most once, and reports each container's end and ships its output until they are acknowledged.
//
// One goroutine, that of [Manager.Run], owns the set of held containers and takes orders. Each
// container has a goroutine of its own, from its order until its folder is removed. Its processes belong
// to a keeper, which outlives the manager.
//
// # The life of a container
//
// Start reading at container.go.
//
//  1. [Manager.applyOrders] records in the node's log that it may have run. For a successor, [Manager.handOver] does.
//  2. [Manager.start] prepares its account, folder, files and command (launch.go), and hands it to the keeper.
//  3. [Manager.supervise] passes resizes and stops on to the keeper, while its output is shipped.
//
// # The end of a container
//
// The first half is in the keeper, so it needs no manager. It is in internal/keeper/exit.go.
//
//  1. The first process exits, or the container is to be stopped: by an order, a timeout or its memory limit.
//  2. Processes that outlive the first get a little time. Whatever is left is killed.
//  3. The keeper writes the exit to the node's log, and only then tells the manager.
//
// The second half is [Manager.finalize], in finalize.go.
//
//  4. Its results are uploaded, and its standard output if that is data. A successor takes its room (successors.go),
//     and what is clean of its folder, mounts and cgroup (slot.go).
//  5. The exit is reported (report.go), until the cluster acknowledges it.
//  6. The rest of its output is delivered, and its folder is removed.
//
// A new manager finds each container either at a keeper or in the log, and goes on from there (recover.go).
package nodemanager
