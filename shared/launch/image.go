package launch

// A node that runs images has this attribute, with this value. An ask whose launch has an image requires it.
const (
	ImageAttribute = "images"
	ImageEngine    = "docker"
)
