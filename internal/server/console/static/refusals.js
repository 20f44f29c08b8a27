// Showing a refusal at the field that it is about, with the form's labels in place of the API's names.

// An address, a path or a file name at the start keeps its case.
const asSentence = text => /^\S*([/_]|\.\w)/.test(text) ? text : text.charAt(0).toUpperCase() + text.slice(1);

function clearMessages(form) {
	for (const note of form.querySelectorAll(".at-field")) note.remove();
	for (const control of form.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
	const output = form.querySelector(":scope > output");
	if (output) output.textContent = "";
}

// showAtField puts a message below a control. A quotation, if given, follows it as plain text.
function showAtField(control, message, quotation) {
	const note = Object.assign(document.createElement("output"), {className: "at-field", role: "alert", textContent: message});
	if (quotation !== undefined) note.append(Object.assign(document.createElement("pre"), {className: "code", textContent: quotation}));
	if (isBox(control)) control.labels[0].after(note);
	else control.after(note);
	control.ariaInvalid = "true";
	unfold(control);
}

function unfold(element) {
	for (let fold = element.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
}

// controlAt finds the control for a path of the API, such as rules[0].tool: the one with that name, or the nearest to it.
function controlAt(form, path) {
	const name = path.replace(/^body\.?/, "").replace(/\[(\d+)\]/g, "/$1").replaceAll(".", "/");
	const controls = controlsOf(form).filter(control => control.labels?.length && control.dataset.as !== "removal");
	const within = controls.filter(control => control.name.startsWith(name + "/"));
	return controls.find(control => control.name === name || name.startsWith(control.name + "/")) ??
		within.find(control => !isBox(control) && isEdited(control)) ?? within.find(control => !isBox(control)) ?? within[0];
}

// These put the validator's findings, and the API's shortest, in a person's words.
const plainerWords = [
	[/^expected (length >= 1$|required property).*/, "this is needed"],
	[/^expected length <= (\d+)/, "use at most $1 characters"],
	[/^expected array length <= (\d+)/, "give at most $1"],
	[/^expected number >= (\d+)/, "give $1 or more"],
	[/^expected number <= (\d+)/, "give $1 or less"],
	[/^expected integer/, "give a whole number"],
	[/^expected string to match pattern \^\[A-Za-z_\].*/, "use letters, digits and underscores, with no spaces, and start with a letter"],
	[/^expected (string to match pattern|value to be one of).*/, "this is not a value that it takes"],
	[/^(\w+) not found$/, "there is no such $1"],
];

function inFormsWords(form, message) {
	for (const [pattern, words] of plainerWords) message = message.replace(pattern, words);
	return asSentence(message.replace(/\b[a-z]+(?:[A-Z][a-z]*)+\b/g, name => {
		const control = controlAt(form, name);
		return control ? `“${labelOfControl(control)}”` : name;
	}));
}

// placeOf returns the control that a message is about, if any, and what to say there.
function placeOf(form, message) {
	const [start, path = "", colon] = /^([a-z][\w.[\]]*)(:?) /.exec(message) ?? [];
	const first = path && controlAt(form, path);
	if (first) return [first, colon ? message.slice(start.length) : labelOfControl(first) + " " + message.slice(start.length)];
	const mentioned = [...message.matchAll(/\b[a-z]+[A-Z]\w*|(?<=another )\w+/g)].map(([name]) => controlAt(form, name));
	return [mentioned.find(Boolean), message];
}

function placesOf(form, error) {
	if (error instanceof FieldError) return [[error.control, error.message]];
	return error.details?.problems?.map(({field, message}) => {
		const missing = /^expected required property (\w+)/.exec(message)?.[1];
		const control = controlAt(form, missing ? `${field}.${missing}` : field);
		return [control, control ? message : `${field.replace(/^body\.?/, "")} ${message}`.trim()];
	}) ?? [placeOf(form, error.message)];
}

function showRefusal(form, error) {
	const general = [];
	for (const [control, message] of placesOf(form, error)) {
		if (control) showAtField(control, inFormsWords(form, message));
		else general.push(inFormsWords(form, message));
	}
	form.querySelector(":scope > output").textContent = general.join(". ");
	if (!form.isConnected) return showToast(asSentence(error.message), true);
	if (!("autosave" in form.dataset)) return form.querySelector("[aria-invalid]")?.focus();
	// A select that saves as it changes must not go on showing a choice that was refused.
	if (form.querySelector("select")) HTMLFormElement.prototype.reset.call(form);
}
