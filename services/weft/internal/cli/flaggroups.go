package cli

import "github.com/spf13/pflag"

const titleAnnotation = "weft_title"

// TitleFlags has help list, under a title, the flags that were declared since the last title.
func TitleFlags(flags *pflag.FlagSet, title string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if FlagTitle(flag) == "" {
			_ = flags.SetAnnotation(flag.Name, titleAnnotation, []string{title}) // it fails only for a flag that is not there
		}
	})
}

// FlagTitle returns the title that [TitleFlags] gave a flag, if any.
func FlagTitle(flag *pflag.Flag) string {
	if titles := flag.Annotations[titleAnnotation]; len(titles) > 0 {
		return titles[0]
	}
	return ""
}
