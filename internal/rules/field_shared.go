package rules

// What several kinds state alike.

var (
	// CountedOtherwise is stated of what makes a limit count other requests than its resource's series holds.
	CountedOtherwise = Unknowable("Demand is not recorded in the way that this limit counts it.")

	onlyLimits = Unknowable(
		"Only limits can be worked out from recorded counts. Try this rule in shadow, or on an access log with sluice replay.")
)

var nameField = Field{Path: "name", Export: Written, Preview: Inert, Label: "Name"}

var descField = Field{
	Path: "desc", Export: Written, Preview: Inert, Unenforced: true,
	Control: Prose, Label: "Why it exists", Help: "Whoever is on call reads this before they touch the rule.",
}

var modeField = Field{
	Path: "mode", Control: Select, Label: "Mode", Help: "Shadow counts what it would refuse, and refuses nothing.",
	Choices: []Choice{
		choice(Enforce, Written, Modelled),
		choice(Shadow, Written, Modelled),
		choice(Off, Written, Modelled),
	},
}

const keyHelp = "ip, host, path, origin, header:NAME, query:NAME, cookie:NAME, param:NAME, jwt:CLAIM, body:FIELD or arg:0. " +
	"Several, with commas between, combine."

func resourceField(preview Preview) Field {
	return Field{
		Path: "resource", Export: Written, Preview: preview,
		Control: ResourceName, Label: "Resource", Help: "A route, a group, a name used in code, or * for all traffic together.",
	}
}

func regexField(preview Preview) Field {
	return Field{
		Path: "regex", Export: Written, Preview: preview,
		Control: Checkbox, Label: "The resource is a regular expression", Help: "Each resource that matches is counted apart.",
	}
}

// answerFields are those of the Answer at path.
func answerFields(path string) []Field {
	own := Noted("Sentinel sends the app's own refusal")
	return []Field{
		{Path: path + ".status", Export: own, Preview: Inert, Label: "Status"},
		{Path: path + ".contentType", Export: own, Preview: Inert, Label: "Content type", Example: "application/json"},
		{Path: path + ".body", Export: own, Preview: Inert, Control: Prose, Label: "Body"},
		{Path: path + ".redirect", Export: own, Preview: Inert, Label: "Redirect to", Example: "https://shop.example/queue"},
		{Path: path + ".headers", Export: own, Preview: Inert, Control: Pairs, Label: "Headers", Example: "Cache-Control: no-store"},
	}
}
