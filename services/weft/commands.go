package main

import "github.com/spf13/cobra"

func clientCommands(*string) []*cobra.Command { return nil }
