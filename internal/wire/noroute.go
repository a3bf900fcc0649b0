package wire

// NoRoute stands in Counts.BlockedBy for the requests that a gateway answered with 404, as no route matched them.
const NoRoute = "(no route)"
