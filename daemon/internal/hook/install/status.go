package install

// Status reports whether the settings have the hook as [Plan.Apply] would leave it and, if so, what a person has yet to do.
func (p *Plan) Status() (installed bool, todo []string, err error) {
	settings, err := p.settings()
	if err != nil || settings.changed() {
		return false, nil, err
	}
	todo, err = p.site.Hook.Obstacles(p.site)
	return true, todo, err
}
