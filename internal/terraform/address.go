package terraform

import "regexp"

var stringKey = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]`)

// WithoutKeys hides the for_each keys in an address, since they are often made from variables.
func WithoutKeys(address string) string { return stringKey.ReplaceAllString(address, "[…]") }
