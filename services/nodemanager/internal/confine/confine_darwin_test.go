package confine

func becomeReaper() {}
