package guardgrpc

import (
	"context"
	"errors"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/sluice-gateway/sluice/guard"
	"github.com/sluice-gateway/sluice/internal/engine"
)

// charge gives limits the HTTP status that stands for err, such as 401 for Unauthenticated, and the answer's metadata.
func charge(ctx context.Context, pass *guard.Pass, err error, answered ...metadata.MD) {
	if !pass.AwaitsAnswer() {
		return
	}
	code := status.Code(err)
	if err != nil && ctx.Err() != nil && (code == codes.Unknown || code == codes.DeadlineExceeded) {
		code = codes.Canceled // a caller sets the deadline, so that is one more way to hang up
	}
	if errors.Is(err, context.Canceled) {
		code = codes.Canceled
	}
	header := http.Header{}
	for name, values := range metadata.Join(answered...) {
		header[http.CanonicalHeaderKey(name)] = values
	}
	pass.Charge(engine.StatusOfGRPC(int(code)), header)
}
