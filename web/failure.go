package web

import (
	"errors"
	"net/http"

	"github.com/sluice-gateway/sluice/internal/console/control"
	"github.com/sluice-gateway/sluice/internal/fault"
	"github.com/sluice-gateway/sluice/internal/rules"
)

// A failure is an error as a user may see it.
type failure struct {
	status   int
	problems rules.Problems
	conflict *control.ConflictError
}

var statuses = map[fault.Kind]int{
	fault.Malformed:       http.StatusBadRequest,
	fault.Invalid:         http.StatusUnprocessableEntity,
	fault.Unauthenticated: http.StatusUnauthorized,
	fault.Forbidden:       http.StatusForbidden,
	fault.NotFound:        http.StatusNotFound,
	fault.Conflict:        http.StatusConflict,
	fault.TooLarge:        http.StatusRequestEntityTooLarge,
	fault.Throttled:       http.StatusTooManyRequests,
	fault.Unavailable:     http.StatusServiceUnavailable,
}

// explain gives err's failure. Unless err was meant for users, that says nothing of it.
func explain(err error) (f failure, meant bool) {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = fault.New(fault.TooLarge, "the request body is over the limit of %d bytes", tooLarge.Limit)
	}
	if e, ok := errors.AsType[*fault.Error](err); ok {
		return failure{status: statuses[e.Kind], problems: rules.Problems{rules.Problem{Field: e.Field}.Saying(e.Format, e.Args...)}}, true
	}
	if problems, ok := errors.AsType[rules.Problems](err); ok {
		return failure{status: http.StatusUnprocessableEntity, problems: problems}, true
	}
	if conflict, ok := errors.AsType[*control.ConflictError](err); ok {
		f = failure{status: http.StatusConflict, conflict: conflict}
		for _, name := range conflict.Rules {
			problem := rules.Problem{Rule: name}.Saying("someone else changed it too; the live version is now %d", conflict.Live)
			if conflict.OutsideFile {
				problem = problem.Saying("the file would undo a change made outside it since the last apply")
			}
			f.problems.Add(problem)
		}
		return f, true
	}
	problem := rules.Problem{}.Saying("something went wrong; the console's log has the cause")
	return failure{status: http.StatusInternalServerError, problems: rules.Problems{problem}}, false
}
