package rules

import "slices"

// A change to the settings is taken back setting by setting, as one to a rule is field by field.

func settingSpot(path string) Spot { return Spot{string(KindSettings), path} }

// restatedSettings returns the settings that one of made sets to the value that they had.
func restatedSettings(before, after Settings, made []Amendment) (paths []string) {
	for _, f := range KindSettings.Spec().Fields {
		isNamed := slices.ContainsFunc(made, func(a Amendment) bool { return a.Rule == "" && a.Set[f.Path] != nil })
		if isNamed && before.agreesWith(after, f.Path) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// settingsHeld returns the settings that the change set, and has not ceded.
func (t *Trail) settingsHeld() []string {
	paths := slices.Concat(t.Settings[0].changedIn(t.Settings[1]), t.SettingsRestated)
	slices.Sort(paths)
	return without(slices.Compact(paths), t.SettingsCeded)
}

func (t *Trail) cedeSettings(lasting map[Spot]bool) (ceded bool) {
	for _, path := range t.settingsHeld() {
		if lasting[settingSpot(path)] {
			t.SettingsCeded, ceded = append(t.SettingsCeded, path), true
		}
	}
	return ceded
}

// settings returns live with t taken back. Where a later trail holds a setting, the older value goes to that.
func (u *undoing) settings(t *Trail, live Settings, later []*Trail) Settings {
	before, after := t.Settings[0], t.Settings[1]
	for _, path := range t.settingsHeld() {
		holder := &live
		if heir := slices.IndexFunc(later, func(l *Trail) bool { return slices.Contains(l.settingsHeld(), path) }); heir >= 0 {
			holder = &later[heir].Settings[0]
		}
		switch {
		case holder.agreesWith(after, path):
			*holder = holder.with(before, path)
		case !holder.agreesWith(before, path):
			u.Left = append(u.Left, settingSpot(path))
		}
	}
	for _, path := range t.SettingsCeded {
		if !live.agreesWith(before, path) {
			u.Left = append(u.Left, settingSpot(path))
		}
	}
	return live
}
