// The diff's files: their list and tree, and their lines, which load as they near the screen.

const filesInBatch = 5;

// files has the sections that are listed so far, by index.
let files = [], folders = new Map(), wanted = new Set(), nearScreen, nearEnd, listing = null, reading = false;

const isFolded = file => file.classList.contains("folded");
const bodyOfFile = file => file.querySelector(":scope > .body");

function startFiles() {
	nearScreen?.disconnect();
	nearEnd?.disconnect();
	files = [];
	wanted = new Set();
	listing = null;
	if (!shown.count) return;
	const tree = area.querySelector(".tree");
	tree.open = !narrow.matches;
	folders = new Map([["", tree.querySelector("ul")]]);
	nearScreen = new IntersectionObserver(entries => {
		for (const {target, isIntersecting} of entries) wanted[isIntersecting ? "add" : "delete"](target);
		readWanted();
	}, {rootMargin: "-60px 0px 400px"});
	// The top of the screen is left out, or a long file would go on growing above the one that is being read.
	nearEnd = new IntersectionObserver(entries => {
		for (const {target} of entries.filter(entry => entry.isIntersecting)) {
			if (target.matches(".gap")) expand(target, "rest");
			else if (!tree.querySelector("input").value) listMore();
		}
	}, {rootMargin: "-30% 0px 400px"});
	tree.querySelector("input").addEventListener("input", filterFiles);
	addFiles([...area.querySelectorAll(".changed")]);
}

function addFiles(sections) {
	for (const file of sections) {
		file.index = files.push(file) - 1;
		if (review.dataset.viewed) {
			file.firstElementChild.append(fromTemplate("file-controls"));
			file.querySelector("input").checked = "viewed" in file.dataset;
		}
		addToTree(file);
		const hasComments = [...places.values()].some(place => place.file === file.index);
		fold(file, "viewed" in file.dataset || "generated" in file.dataset && !hasComments);
	}
	const left = shown.count - files.length;
	for (const end of area.querySelectorAll("[data-more-files]")) {
		end.textContent = left ? `${left.toLocaleString("en")} more…` : "";
		nearEnd.unobserve(end);
		if (left) nearEnd.observe(end);
	}
}

// listMore adds the next page of files, and tells whether there was one.
function listMore() {
	const diff = shown, end = area.querySelector("p[data-more-files]");
	if (!diff || files.length >= diff.count) return false;
	return listing ??= piece("files", {diff: diff.id, start: files.length}).then(sections => {
		if (diff !== shown) return false;
		listing = null;
		area.querySelector(".changed-files").append(...sections);
		addFiles(sections);
		return sections.length > 0;
	}, error => {
		listing = null;
		end.replaceChildren(failure(error, listMore));
		return false;
	});
}

async function fileAt(index) {
	while (index >= files.length && await listMore());
	return files[index];
}

// The tree has one entry for each folder that holds a changed file, below the nearest such folder above it.
function folderList(path) {
	if (folders.has(path)) return folders.get(path);
	let above = path;
	while (!folders.has(above)) above = above.slice(0, Math.max(0, above.lastIndexOf("/")));
	const list = element("ul"), name = element("summary", {textContent: path.slice(above ? above.length + 1 : 0)});
	folders.get(above).append(element("li", {}, element("details", {open: true}, name, list)));
	folders.set(path, list);
	return list;
}

function addToTree(file) {
	const path = file.querySelector(".name").textContent, cut = path.lastIndexOf("/");
	file.entry = element("button", {
		type: "button", className: "is-" + file.dataset.status, textContent: path.slice(cut + 1), title: path, onclick: () => goToFile(file),
	});
	file.entry.classList.toggle("viewed", "viewed" in file.dataset);
	folderList(path.slice(0, Math.max(0, cut))).append(element("li", {}, file.entry));
}

async function filterFiles({target}) {
	await fileAt(Infinity);
	const text = target.value.toLowerCase();
	for (const file of files) file.hidden = file.entry.parentElement.hidden = !file.dataset.path.toLowerCase().includes(text);
	area.querySelector("p[data-more-files]").textContent = files.every(file => file.hidden) ? "No file matches." : "";
	for (const [path, list] of [...folders].reverse()) if (path) list.closest("li").hidden = [...list.children].every(item => item.hidden);
}

function goToFile(file) {
	if (narrow.matches) area.querySelector(".tree").open = false;
	area.querySelector(".tree [aria-current]")?.removeAttribute("aria-current");
	file.entry.ariaCurrent = "true";
	file.scrollIntoView();
	file.querySelector(".name").focus({preventScroll: true});
}

function fold(file, folded) {
	file.classList.toggle("folded", folded);
	file.querySelector(".name").ariaExpanded = !folded;
	wanted.delete(file);
	nearScreen.unobserve(file);
	if (!folded && !bodyOfFile(file)) nearScreen.observe(file);
	if (folded && file.isConnected && document.activeElement.closest(".changed") === file) file.scrollIntoView({block: "nearest"});
}

async function setViewed(file, viewed) {
	const show = on => {
		file.toggleAttribute("data-viewed", on);
		file.querySelector("header input").checked = on;
		file.entry.classList.toggle("viewed", on);
		fold(file, on);
	};
	show(viewed);
	await send(review.dataset.viewed, JSON.stringify({path: file.dataset.path, version: viewed ? file.dataset.version : undefined})).catch(error => {
		show(!viewed);
		file.firstElementChild.after(failure(error, panel => { panel.remove(); setViewed(file, viewed); }));
	});
}

// readWanted loads the files that are near the screen, a few neighbours at a time.
async function readWanted() {
	if (reading) return;
	reading = true;
	while (shown && wanted.size) {
		const batch = [[...wanted].reduce((a, b) => a.index < b.index ? a : b)];
		while (batch.length < filesInBatch && wanted.has(files[batch.at(-1).index + 1])) batch.push(files[batch.at(-1).index + 1]);
		await readFiles(batch);
	}
	reading = false;
	if (shown) measure();
}

async function readFiles(batch) {
	for (const file of batch) {
		wanted.delete(file);
		nearScreen.unobserve(file);
	}
	const split = isSplit();
	const bodies = await piece("lines", {diff: shown.id, start: batch[0].index, count: batch.length, split}).catch(error =>
		batch.map(file => element("div", {className: "body"}, failure(error, () => readFiles([file])))));
	if (split !== isSplit() && batch[0].isConnected) return readFiles(batch); // the layout changed meanwhile
	batch.forEach((file, i) => {
		if (!file.isConnected) return;
		parkThreads(file);
		file.querySelectorAll(":scope > .body, :scope > header > .lines").forEach(old => old.remove());
		file.append(bodies[i]);
		const counts = bodies[i].querySelector(".lines");
		if (counts) file.querySelector(".name").after(counts);
		readPlaces(bodies[i]);
		rowsAdded(file);
	});
}

// Each file keeps its height until it is read again, so that the one on the screen stays there.
function reloadFiles() {
	const loaded = files.filter(bodyOfFile), heights = loaded.map(file => file.offsetHeight);
	for (const [i, file] of loaded.entries()) {
		if (!isFolded(file)) file.style.setProperty("--height", `${heights[i]}px`);
		parkThreads(file);
		bodyOfFile(file).remove();
		fold(file, isFolded(file));
	}
}

function rowsAdded(file) {
	for (const gap of file.querySelectorAll(".gap[data-pending]")) nearEnd.observe(gap);
	drawThreads();
	restoreEditors(file);
}

// expand replaces a gap with some of its rows, and with what is left of it.
async function expand(gap, how) {
	if (gap.ariaBusy) return;
	const file = gap.closest(".changed"), {start, end} = gap.dataset, hadFocus = gap.contains(document.activeElement);
	gap.ariaBusy = "true";
	nearEnd.unobserve(gap);
	try {
		const [body] = await piece("lines", {
			diff: shown.id, start: file.index, row: start, endRow: end, edge: how, split: isSplit(),
			unchanged: how !== "rest" || "unchanged" in gap.dataset,
		});
		const rows = [...body.querySelector(".code-rows").children];
		gap.replaceWith(...rows);
		if (hadFocus) focusLine(rows.map(row => row.matches(".ln") ? row : row.querySelector(".ln")).find(Boolean));
		if (file.isConnected) rowsAdded(file);
	} catch (error) {
		gap.ariaBusy = null;
		gap.querySelector("output")?.remove();
		gap.append(element("output", {textContent: sentence(error)}));
	}
}

area.addEventListener("click", ({target}) => {
	const file = target.closest(".changed");
	if (target.matches(".name")) fold(file, !isFolded(file));
	if (target.dataset.expand) expand(target.closest(".gap"), target.dataset.expand);
});
area.addEventListener("change", ({target}) => target.matches(".changed > header input") && setViewed(target.closest(".changed"), target.checked));
