// Reading a form as the JSON body of a request.

const controlsOf = form => [...form.elements].filter(control => control.name && !control.disabled);
const isBox = control => control.type === "checkbox" || control.type === "radio";
const browserZone = () => Intl.DateTimeFormat().resolvedOptions().timeZone;
const labelOfControl = control => control.labels?.[0]?.querySelector("span").textContent.trim() ?? "";

// FieldError is a mistake in one control.
class FieldError extends Error {
	constructor(control, message) {
		super(message);
		this.control = control;
	}
}

function isEdited(control) {
	if (isBox(control)) return control.checked !== control.defaultChecked;
	if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex(option => option.defaultSelected));
	return control.type !== "hidden" && control.type !== "submit" && control.value !== control.defaultValue.replace(/\r\n?/g, "\n");
}

// pairOf reads NAME=text, NAME="a JSON string" or NAME=secret:KEY.
function pairOf(line, control) {
	try {
		const [, name, value] = /^\s*([^=]+?)\s*=\s*(.*?)\s*$/s.exec(line);
		return [name, value.startsWith("secret:") ? {secret: value.slice(7).trim()} : value.startsWith('"') ? JSON.parse(value) : value];
	} catch {
		throw new FieldError(control, "Write each line as NAME=VALUE, and close any quotes");
	}
}

// valueOf reads a control, or returns undefined if it is to be left out. form.go lists the ways to read one.
function valueOf(control, patching) {
	const text = control.value, as = control.dataset.as;
	if (isBox(control) && !control.hasAttribute("value")) return control.checked;
	if (isBox(control) && !control.checked) return undefined;
	switch (as) {
	case "text": return text;
	case "nullable": return text || null;
	case "secret": return text.replace(/^([^\n]*)\n+$/, "$1");
	case "zone": return text.trim() || browserZone();
	case "lines": return text.split("\n").filter(line => line.trim());
	case "words": return text.split(/[\s,]+/).filter(Boolean);
	case "pairs": return Object.fromEntries(text.split("\n").filter(line => line.trim()).map(line => pairOf(line, control)));
	case "number":
	case "dollars": {
		if (!text.trim()) return patching ? null : undefined;
		const digits = text.trim().replace(/^\$/, "");
		if (!/^(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$/.test(digits)) throw new FieldError(control, "Write a number such as 1500 or 2.50");
		const number = Number(digits.replaceAll(",", ""));
		return as === "dollars" ? Math.round(number * 1e6) : number;
	}
	case "json":
		try {
			return text.trim() ? JSON.parse(text) : undefined;
		} catch (error) {
			throw new FieldError(control, `This is not JSON: ${error.message}`);
		}
	default: return text || undefined;
	}
}

function bodyOf(form, submitter) {
	if (form.querySelector("input[type=file]")) return new FormData(form);
	const patching = form.getAttribute("action").startsWith("/send/PATCH/");
	const fieldOf = control => control.name.split("/")[0];
	let controls = controlsOf(form).filter(control => control.type !== "submit" || control === submitter);
	if (patching) {
		const edited = new Set(controls.filter(c => c.type === "hidden" || c === submitter || isEdited(c)).map(fieldOf));
		controls = controls.filter(control => edited.has(fieldOf(control)));
	}
	const removals = controls.filter(control => control.dataset.as === "removal");
	controls = controls.filter(c => !removals.some(removal => c === removal || removal.checked && c.name.startsWith(removal.name + "/")));
	for (const group of form.querySelectorAll("fieldset[data-required]")) {
		if (!controlsOf(group).some(isEdited)) throw new FieldError(controlsOf(group).at(-1), "Choose an option, or write an answer");
	}
	// With no prototype, a file named __proto__ is a key like any other.
	const body = "list" in form.dataset ? [] : Object.create(null);
	for (const control of controls) {
		const value = valueOf(control, patching);
		if (value === undefined) continue;
		const steps = control.name.split("/"), keys = steps.map(step => step.replace(/^~2/, "").replaceAll("~1", "/").replaceAll("~0", "~"));
		let parent = body;
		keys.slice(0, -1).forEach((key, i) => parent = parent[key] ??= /^\d+$/.test(steps[i + 1]) ? [] : Object.create(null));
		if (control.dataset.as === "item") (parent[keys.at(-1)] ??= []).push(value);
		else parent[keys.at(-1)] = value;
	}
	if (!controls.length && !patching && !Array.isArray(body)) return undefined;
	return JSON.stringify(body, (_, value) => Array.isArray(value) ? value.filter(() => true) : value);
}
