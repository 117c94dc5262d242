package durable

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyFilesInAScratchFolderGoUnsynced(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a")
	inside := filepath.Join(dir, "b", "file")
	forget := Scratch(dir + "/")
	if !inScratch(inside) || inScratch(dir+"b/file") {
		t.Error("it took the wrong files for those of the folder")
	}
	if err := WriteFile(inside, []byte("whole")); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(inside); err != nil || string(got) != "whole" {
		t.Errorf("the file holds %q (%v)", got, err)
	}
	forget()
	if inScratch(inside) {
		t.Error("the folder was not forgotten")
	}
}
