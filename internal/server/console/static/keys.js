// Keyboard shortcuts and conveniences.

document.addEventListener("keydown", event => {
	const typing = event.target.closest("input, textarea, select");
	// A form with opposite answers, such as accept and reject, has no default for a shortcut to submit.
	if (typing && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
		return typing.form?.querySelector("[formaction]") || typing.form?.requestSubmit(typing.form.querySelector("button.primary:not([type=button])"));
	}
	if (event.key === "Escape") document.querySelector("details.menu")?.removeAttribute("open");
	if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open], #move-menu:popover-open")) return;
	const step = {j: 1, k: -1}[event.key], search = document.querySelector("input[type=search]");
	if (step) {
		const rows = [...document.querySelectorAll("main a.row, main a.card, main a[data-step], main td:first-child a")];
		rows[Math.max(0, Math.min(rows.length - 1, rows.indexOf(document.activeElement) + step))]?.focus();
	} else if (event.key === "/" && search) {
		event.preventDefault();
		search.focus();
	} else {
		[...document.querySelectorAll("a[data-key]")].find(link => link.dataset.key === event.key)?.click();
	}
});

document.addEventListener("click", event => {
	if (event.target.closest("button[data-theme]")) {
		const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
		root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
	}
	if (event.target.closest("[data-copy]")) {
		const shown = document.querySelector("#once pre");
		getSelection().selectAllChildren(shown);
		navigator.clipboard?.writeText(shown.textContent);
	}
	if (!event.target.closest("details.menu")) document.querySelector("details.menu")?.removeAttribute("open");
});
