package engine

import "net/http"

// grpcStatuses is by code, as google.rpc.Code maps them.
var grpcStatuses = [...]int{
	http.StatusOK,                  // OK
	StatusHungUp,                   // Canceled
	http.StatusInternalServerError, // Unknown
	http.StatusBadRequest,          // InvalidArgument
	http.StatusGatewayTimeout,      // DeadlineExceeded
	http.StatusNotFound,            // NotFound
	http.StatusConflict,            // AlreadyExists
	http.StatusForbidden,           // PermissionDenied
	http.StatusTooManyRequests,     // ResourceExhausted
	http.StatusBadRequest,          // FailedPrecondition
	http.StatusConflict,            // Aborted
	http.StatusBadRequest,          // OutOfRange
	http.StatusNotImplemented,      // Unimplemented
	http.StatusInternalServerError, // Internal
	http.StatusServiceUnavailable,  // Unavailable
	http.StatusInternalServerError, // DataLoss
	http.StatusUnauthorized,        // Unauthenticated
}

// StatusHungUp stands for a call whose caller left. The number is nginx's.
const StatusHungUp = 499

// StatusOfGRPC is the HTTP status that stands for a gRPC code.
func StatusOfGRPC(code int) int {
	if code < 0 || code >= len(grpcStatuses) {
		return http.StatusInternalServerError
	}
	return grpcStatuses[code]
}
