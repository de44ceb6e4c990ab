package transfer

import "iter"

// maxArguments keeps one command within the limit of every system.
const maxArguments = 96 << 10

// argumentSize counts the pointer to a word too, as the kernel does.
func argumentSize(word string) int64 { return int64(len(word)) + 16 }

// groups splits items into runs that weigh no more than limit. A heavier item goes alone.
func groups[T any](items []T, limit int64, weight func(T) int64) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for len(items) > 0 {
			count, total := 1, weight(items[0])
			for ; count < len(items); count++ {
				if total += weight(items[count]); total > limit {
					break
				}
			}
			if !yield(items[:count]) {
				return
			}
			items = items[count:]
		}
	}
}
