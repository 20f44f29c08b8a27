// Line comments: showing each thread at its place, and keeping what is typed in a draft's box.

// places maps a comment's id to {file, side, first, last, outdated}. A side is o for the old version, or n for the new.
let places = new Map();
// asked has the comments whose places have been asked for.
let asked = new Set();

function readPlaces(within) {
	for (const {value, dataset: at} of within.querySelectorAll(":scope > data")) {
		places.set(value, {file: Number(at.file), side: at.side, first: Number(at.first), last: Number(at.last), outdated: "outdated" in at});
	}
}

function startComments() {
	places = new Map();
	asked = new Set();
	files = [];
	readPlaces(shown.element);
	drawThreads();
}

const lineAt = (file, side, number) => file.querySelector(`i[data-${side}="${number}"]`)?.parentElement;

// endOf returns the last element that belongs to a line: its row, the rows on which it goes on, and its threads.
function endOf(line) {
	let end = line.closest(".pair") ?? line;
	while (end.nextElementSibling?.matches(".thread, .ln:not(:has([data-o], [data-n]))")) end = end.nextElementSibling;
	return end;
}

// put inserts a thread or an editor at its place, and tells whether that is on the page.
function put(what, place) {
	if (place.file < 0) return area.querySelector(".strays").append(what), true;
	const rows = files[place.file]?.querySelector(".code-rows"), line = rows && place.last && lineAt(rows, place.side, place.last);
	if (line) endOf(line).after(what);
	else if (rows && !place.last) rows.before(what);
	return what.isConnected;
}

function markLines(file, {side, first, last}, className) {
	for (const number of file.querySelectorAll(`i[data-${side}]`)) {
		const n = Number(number.dataset[side]);
		if (n >= first && n <= last) number.parentElement.classList.add(className);
	}
}

const parked = document.getElementById("parked");
const editFormOf = thread => thread?.querySelector("form:has(textarea)");
const isBeingEdited = thread => Boolean(editFormOf(thread)) && controlsOf(editFormOf(thread)).some(isEdited);
const editedDrafts = () => [...review.querySelectorAll(".thread")].filter(isBeingEdited).map(editFormOf);

// parkThreads sets aside the threads that are being edited, before their part of the diff is replaced. drawThreads brings them back.
const parkThreads = within => parked.append(...[...within.querySelectorAll(".thread")].filter(isBeingEdited));

function closeEditForm(form) {
	form.reset();
	clearMessages(form);
	form.closest("details").open = false;
}

// saveEditedDraft saves the text in a draft's box, for a review that is about to be sent.
async function saveEditedDraft(form) {
	await send(form.getAttribute("action"), bodyOf(form), form.dataset.version);
	forgetDrafts(form);
	closeEditForm(form);
}

// moveEdit takes what is typed in one copy of a thread to another. If the draft has changed meanwhile, the form shows the conflict.
function moveEdit(from, to) {
	const edited = editFormOf(from), fresh = editFormOf(to), hadFocus = edited.contains(document.activeElement);
	if (!fresh) return rescueTexts(edited);
	if (edited.dataset.version === fresh.dataset.version) {
		const standIn = edited.cloneNode(true);
		edited.replaceWith(standIn);
		closeEditForm(standIn);
		fresh.replaceWith(edited);
		unfold(edited);
	} else {
		applyEdits(fresh, editsOf(edited));
	}
	if (hadFocus) editFormOf(to).elements.body.focus();
}

// drawThread puts a fresh copy of a comment at its place, if that is on the page, in place of the old copy.
function drawThread(source, place, old) {
	const copy = source.cloneNode(true);
	copy.removeAttribute("id");
	copy.classList.toggle("is-outdated", place.outdated);
	copy.classList.toggle("is-stray", place.file < 0);
	copy.classList.toggle("is-at-lines", place.last > 0);
	if (place.last) copy.querySelector(".place").textContent = linesInWords(place);
	if (editFormOf(copy)) closeEditForm(editFormOf(copy));
	if (area.contains(old)) old.after(copy);
	else if (!put(copy, place)) return;
	if (place.last) markLines(files[place.file], place, "commented");
	if (isBeingEdited(old)) {
		moveEdit(old, copy);
	} else if (!old && isBeingEdited(source) && !source.contains(document.activeElement)) {
		// After a reload, the text is first restored into the list.
		moveEdit(source, copy);
		source.parentElement.open = [...source.parentElement.children].some(isBeingEdited);
	}
	old?.remove();
}

// drawThreads copies each comment from the page's live list into the diff. A copy whose form is being sent waits for the answer.
function drawThreads() {
	if (!shown) return;
	const copies = new Map([...review.querySelectorAll("[data-keep] .thread")].map(copy => [copy.dataset.comment, copy]));
	for (const source of review.querySelectorAll("#threads > .thread")) {
		const id = source.dataset.comment, place = places.get(id), old = copies.get(id);
		copies.delete(id);
		if (!place) askForPlace(source);
		else if (!area.contains(old) || old.dataset.state !== source.dataset.state && !editFormOf(old)?.ariaBusy) drawThread(source, place, old);
	}
	for (const [id, gone] of copies) {
		if (isBeingEdited(gone) && !gone.querySelector("form[aria-busy]")) rescueTexts(editFormOf(gone));
		const file = gone.closest(".changed");
		gone.remove();
		places.delete(id);
		file?.querySelectorAll(".commented").forEach(line => line.classList.remove("commented"));
		for (const place of places.values()) if (place.file === file?.index) markLines(file, place, "commented");
	}
}

review.addEventListener("settled", drawThreads, true);

const linesInWords = ({side, first, last}) => (side === "o" ? "old " : "") + (first === last ? `line ${last}` : `lines ${first}–${last}`);

// A comment that came from elsewhere gets its place when its file is read again.
function askForPlace({dataset: {comment, path}}) {
	const file = files.find(file => file.dataset.path === path && bodyOfFile(file));
	if (!file || asked.has(comment) || file.querySelector(".editor")) return;
	asked.add(comment);
	readFiles([file]);
}

async function goToThread(id) {
	const place = places.get(id), file = place?.file >= 0 && await fileAt(place.file);
	if (file) {
		fold(file, false);
		if (!bodyOfFile(file)) await readFiles([file]);
	}
	(area.querySelector(`.thread[data-comment="${id}"]`) || file || area).scrollIntoView({block: "center"});
}

review.addEventListener("click", ({target}) => target.matches("[data-go]") && goToThread(target.closest(".thread").dataset.comment));
