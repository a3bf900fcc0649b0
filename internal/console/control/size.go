package control

import "github.com/sluice-gateway/sluice/internal/console/store"

// unreadRules stands for the size of an app whose rules this console has yet to read. It is
// large, as after a restart every page of every app asks at once.
const unreadRules = 20_000

// LikelyRules guesses, without the database, how many rules an app has. With no name, it gives the most of any.
func (s *Service) LikelyRules(app string) int {
	size := func(head any) int {
		snapshot, _ := head.(*store.Snapshot)
		return len(snapshot.Lineage)
	}
	if app != "" {
		if head, ok := s.heads.Load(app); ok {
			return size(head)
		}
		return unreadRules
	}
	most := 0
	for _, head := range s.heads.Range {
		most = max(most, size(head))
	}
	return most
}
