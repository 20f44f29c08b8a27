// Keeping what a person has typed: across navigations in the tab's session storage, and when a live update takes its form away.

const isTyped = control => !isBox(control) && !control.options;
const isPrivate = control => ["password", "file"].includes(control.type) || control.dataset.as === "secret";
const shownDefault = control => control.options ?
	([...control.options].find(option => option.defaultSelected) ?? control.options[0])?.value : control.defaultValue.replace(/\r\n?/g, "\n");

// labelledControls maps a form's controls by their labels. Names would not do, since those of a list's items are positions. An item
// whose labels are those of every other says what it is in data-item.
function labelledControls(form) {
	const controls = new Map();
	for (const control of controlsOf(form)) {
		let key = control.closest("label")?.querySelector("span").textContent.trim();
		if (!key) continue;
		key += control.closest("[data-item]")?.dataset.item ?? "";
		while (controls.has(key)) key += "+";
		controls.set(key, control);
	}
	return controls;
}

// An edit is a control's value, with the one that it had before the person changed it.
const editOf = control => isBox(control) ? {value: control.checked} : {value: control.value, base: shownDefault(control)};
const editsOf = form => [...labelledControls(form)].filter(([, control]) => isEdited(control)).map(([key, control]) => [key, editOf(control)]);

const draftKey = (form, label) => `draft ${form.getAttribute("action")} ${label}`;
const draftForms = () => [...document.querySelectorAll("form[method=post]:not([data-autosave], [data-leaving], #sign-in)")];

function forgetDrafts(form) {
	for (const label of labelledControls(form).keys()) sessionStorage.removeItem(draftKey(form, label));
}

function saveDrafts() {
	const forms = draftForms();
	forms.forEach(forgetDrafts);
	for (const form of forms) {
		for (const [label, control] of labelledControls(form)) {
			if (!isEdited(control) || isPrivate(control)) continue;
			try {
				sessionStorage.setItem(draftKey(form, label), JSON.stringify(editOf(control)));
			} catch {
				// The storage is full. Smaller drafts may still fit.
			}
		}
	}
}

function restoreDrafts() {
	for (const form of draftForms()) {
		if (controlsOf(form).some(isEdited)) continue;
		const edits = [...labelledControls(form).keys()].map(label => [label, JSON.parse(sessionStorage.getItem(draftKey(form, label)))]);
		applyEdits(form, edits.filter(([, edit]) => edit));
		if (!controlsOf(form).some(isEdited)) continue;
		const note = Object.assign(document.createElement("small"), {className: "at-field", textContent: "What you had not sent is back. "});
		const clear = Object.assign(document.createElement("button"), {type: "button", className: "link", textContent: "Clear it"});
		clear.onclick = () => {
			forgetDrafts(form);
			clearMessages(form);
			HTMLFormElement.prototype.reset.call(form);
		};
		note.append(clear);
		form.append(note);
	}
}

// twinOf finds, below an element, the form that takes the place of one from an earlier state of the page.
function twinOf(form, within) {
	const names = new Set(controlsOf(form).map(control => control.name));
	const shared = other => controlsOf(other).filter(control => names.has(control.name)).length;
	return [...within.querySelectorAll("form")].filter(other => other.getAttribute("action") === form.getAttribute("action") && shared(other))
		.sort((a, b) => shared(b) - shared(a))[0];
}

// rescueEdits carries over the edits of a form that is no longer on the page.
function rescueEdits(form) {
	const twin = twinOf(form, document);
	if (twin) applyEdits(twin, editsOf(form));
	rescueTexts(form, twin);
}

// rescueTexts shows, in a panel, what was typed in a form and has no place in its twin.
function rescueTexts(form, twin) {
	const places = twin ? labelledControls(twin) : new Map();
	for (const [label, control] of labelledControls(form)) {
		if (!places.has(label) && isTyped(control) && isEdited(control) && !isPrivate(control) && control.value.trim()) {
			setRescued([...rescuedTexts(), control.value]);
		}
	}
}

const rescuedTexts = () => JSON.parse(sessionStorage.getItem("rescued") ?? "[]");

function setRescued(texts) {
	sessionStorage.setItem("rescued", JSON.stringify(texts));
	const make = (tag, textContent, className = "") => Object.assign(document.createElement(tag), {textContent, className});
	const close = make("button", "Close");
	close.onclick = () => setRescued([]);
	document.getElementById("rescued")?.replaceChildren(...texts.length ? [
		make("p", "What you were writing to has been settled or removed. Your text was not sent:"),
		...texts.map(text => make("pre", text, "code")), close,
	] : []);
}

addEventListener("pagehide", saveDrafts);
document.addEventListener("visibilitychange", () => document.hidden && saveDrafts());
