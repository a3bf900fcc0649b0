package record

import "slices"

// Actions on the signing key. Their subject is the key that signs from then on.
const (
	ReplaceKey Action = "replace-key"
	RestoreKey Action = "restore-key" // a running console gave it back to a database that was restored
)

// KeyState says how an instance stands to the signing key.
type KeyState string

// The states, from the one that needs most attention.
const (
	KeyUnknown  KeyState = "other-key" // it trusts a key that this console never had, and takes no release
	KeyTooOld   KeyState = "too-old"   // its Sluice cannot follow a handover
	KeyBehind   KeyState = "old-key"
	KeyOldTrust KeyState = "old-trust" // it has moved, but would trust an old key again with an empty disk
	KeyCurrent  KeyState = "current"
)

// KeyStates lists them in that order.
var KeyStates = []KeyState{KeyUnknown, KeyTooOld, KeyBehind, KeyOldTrust, KeyCurrent}

// KeyHolder is an instance that checks signatures.
type KeyHolder struct {
	App      string   `json:"app"`
	ID       string   `json:"id"`
	Presence Presence `json:"state"`
	Key      KeyState `json:"key"`
}

// KeyStatus is the signing key, and how far it has come.
type KeyStatus struct {
	Key        string      `json:"key"`
	Retired    []string    `json:"retired" doc:"The keys that it has replaced, oldest first."`
	NotInNacos []string    `json:"notInNacos" doc:"Apps whose live release, signed with this key, has yet to reach Nacos."`
	Instances  []KeyHolder `json:"instances" doc:"Those that report to a console and have not stopped."`
}

// In returns the instances in that state.
func (s KeyStatus) In(state KeyState) []KeyHolder {
	return slices.DeleteFunc(slices.Clone(s.Instances), func(i KeyHolder) bool { return i.Key != state })
}

// KeyReplacement asks for a new signing key.
type KeyReplacement struct {
	Reason string `json:"reason" jsonschema:"required"`
	Old    string `json:"old,omitempty" doc:"The key to replace. The answer is 409 if the key is another by now."`
	CutOff bool   `json:"cutOff,omitempty" doc:"Go ahead though some instances are too old to follow a handover."`
}
