package state

import (
	"cmp"
	"slices"

	journalpb "github.com/weftrm/weft/schemas/journal"
	weftv1 "github.com/weftrm/weft/schemas/weft/v1"
)

// An application has a folder on each node that has started a container of it whose launch asks for one. What is in
// it, such as map output, may be needed until the application ends, so until then the node is not empty.

func byNodeNumber(a, b *Node) int { return cmp.Compare(a.Number, b.Number) }

func byAppNumber(a, b *App) int { return cmp.Compare(a.Number(), b.Number()) }

func addFolder(app *App, node *Node) {
	i, has := slices.BinarySearchFunc(app.FoldersOn, node, byNodeNumber)
	if has {
		return
	}
	j, _ := slices.BinarySearchFunc(node.FoldersOf, app, byAppNumber)
	app.FoldersOn, node.FoldersOf = slices.Insert(app.FoldersOn, i, node), slices.Insert(node.FoldersOf, j, app)
}

func dropFolder(app *App, node *Node) {
	if i, has := slices.BinarySearchFunc(app.FoldersOn, node, byNodeNumber); has {
		j, _ := slices.BinarySearchFunc(node.FoldersOf, app, byAppNumber)
		app.FoldersOn, node.FoldersOf = slices.Delete(app.FoldersOn, i, i+1), slices.Delete(node.FoldersOf, j, j+1)
	}
}

// dropFolders returns the nodes that had one.
func (a *App) dropFolders() []*Node {
	nodes := slices.Clone(a.FoldersOn)
	for _, node := range slices.Backward(nodes) {
		dropFolder(a, node)
	}
	return nodes
}

func (n *Node) dropFolders() {
	for len(n.FoldersOf) > 0 {
		dropFolder(n.FoldersOf[len(n.FoldersOf)-1], n)
	}
}

// abandonFolder tells the master that the node is decommissioned, though its last containers may still be stopping.
// Only that makes it do again the work whose output is there.
func (s *State) abandonFolder(app *App, e *journalpb.FolderAbandoned) (Change, error) {
	node, err := s.nodeByNumber(e.GetNode())
	if err != nil {
		return Change{}, err
	}
	dropFolder(app, node)
	s.addNodeUpdate(app, node, weftv1.NodeState_DECOMMISSIONED)
	return Change{Node: node}, nil
}
