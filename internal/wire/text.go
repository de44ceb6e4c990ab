package wire

import (
	"fmt"
	"strings"
)

// Shorten cuts text to at most limit characters.
func Shorten(text string, limit int) string {
	text = strings.TrimSpace(text)
	count := 0
	for offset := range text {
		if count++; count == limit && len([]rune(text[offset:])) > 1 {
			return text[:offset] + "…"
		}
	}
	return text
}

// ChangesOn sums up what Puppet changed on a fleet.
func ChangesOn(changes, hosts int) string {
	return Plural(changes, "change") + " on " + Plural(hosts, "host")
}

// Plural counts a noun that takes an s.
func Plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}
