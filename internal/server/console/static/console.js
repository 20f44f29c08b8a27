// The console's one script: it fetches each page, sends forms to the API as JSON, and keeps the page up to date.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// The cookie alone opens nothing, so every request also has the proof that signing in gave. proof.go says why.
const withProof = (headers = {}) => ({...headers, "Belay-Proof": localStorage.proof ?? "none"});

// Forms

const controlsOf = form => [...form.elements].filter(control => control.name && !control.disabled);
const isBox = control => control.type === "checkbox" || control.type === "radio";

function isEdited(control) {
	if (isBox(control)) return control.checked !== control.defaultChecked;
	if (control.options) return control.selectedIndex !== Math.max(0, [...control.options].findIndex(option => option.defaultSelected));
	return control.type !== "hidden" && control.type !== "submit" && control.value !== control.defaultValue.replace(/\r\n?/g, "\n");
}

// pairOf reads NAME=text, NAME="a JSON string" or NAME=secret:KEY.
function pairOf(line, label) {
	try {
		const [, name, value] = /^\s*([^=]+?)\s*=\s*(.*?)\s*$/s.exec(line);
		return [name, value.startsWith("secret:") ? {secret: value.slice(7).trim()} : value.startsWith('"') ? JSON.parse(value) : value];
	} catch {
		throw new Error(`${label}: write each line as NAME=VALUE, and close any quotes`);
	}
}

// valueOf reads a control, or returns undefined if it is to be left out. form.go lists the ways to read one.
function valueOf(control, patching) {
	const text = control.value, as = control.dataset.as;
	if (isBox(control) && !control.hasAttribute("value")) return control.checked;
	if (isBox(control) && !control.checked) return undefined;
	const label = control.labels?.[0]?.querySelector("span").textContent;
	switch (as) {
	case "text": return text;
	case "nullable": return text || null;
	case "lines": return text.split("\n").filter(line => line.trim());
	case "words": return text.split(/[\s,]+/).filter(Boolean);
	case "pairs": return Object.fromEntries(text.split("\n").filter(line => line.trim()).map(line => pairOf(line, label)));
	case "number":
	case "dollars": {
		if (!text.trim()) return patching ? null : undefined;
		const digits = text.trim().replace(/^\$/, "");
		if (!/^(\d+|\d{1,3}(,\d{3})+)(\.\d+)?$/.test(digits)) throw new Error(`${label}: write a number such as 1500 or 2.50`);
		const number = Number(digits.replaceAll(",", ""));
		return as === "dollars" ? Math.round(number * 1e6) : number;
	}
	case "json":
		try {
			return text.trim() ? JSON.parse(text) : undefined;
		} catch (error) {
			throw new Error(`${label} is not JSON: ${error.message}`);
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

async function send(url, body) {
	const headers = withProof();
	if (typeof body === "string") headers["Content-Type"] = "application/json";
	const response = await fetch(url, {method: "POST", headers, body}).catch(() => {
		throw new Error("the server did not answer; check whether it happened before you try again");
	});
	const answer = await response.json().catch(() => ({error: `the server answered ${response.status}`}));
	if (!response.ok) throw new Error(answer.error);
	return answer;
}

async function signIn(form) {
	const link = form.elements.link.value.trim().split("#").at(-1);
	localStorage.proof = (await send("/sign-in", JSON.stringify({link}))).proof;
	if (location.pathname === "/sign-in") location.replace("/" + location.search);
	else location.reload();
}

function showIn(id, text) {
	const dialog = document.getElementById(id);
	dialog.querySelector("pre").textContent = text;
	dialog.showModal();
	return new Promise(closed => dialog.addEventListener("close", closed, {once: true}));
}

const fieldAt = (answer, path) => path.split(".").reduce((value, key) => value?.[key], answer);

async function carryOut(form, submitter) {
	const answer = await send(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), bodyOf(form, submitter));
	const {show, next} = form.dataset;
	if (show && fieldAt(answer, show)) await showIn("once", fieldAt(answer, show));
	const said = form.dataset.report?.split(" ").flatMap(path => fieldAt(answer, path) ?? []).join("\n\n") || form.dataset.done;
	if (said) await showIn("report", said);
	if (next) {
		// Only an OAuth sign-in takes a whole URL from the response.
		const whole = /^{(\w+)}$/.exec(next), target = whole ? answer[whole[1]] : next.replace(/{([\w.]+)}/g, (_, path) => encodeURIComponent(fieldAt(answer, path)));
		if (!whole || /^https?:/.test(target)) location.assign(target);
		return;
	}
	form.closest("details.closes")?.removeAttribute("open");
	await refresh(form);
}

document.addEventListener("submit", async event => {
	const form = event.target;
	if (form.getAttribute("method") !== "post") return;
	event.preventDefault();
	if (form.ariaBusy || form.dataset.confirm && !confirm(form.dataset.confirm)) return;
	const output = form.querySelector(":scope > output");
	form.ariaBusy = "true";
	output.textContent = "";
	try {
		await (form.getAttribute("id") === "sign-in" ? signIn(form) : carryOut(form, event.submitter));
	} catch (error) {
		output.textContent = error.message.charAt(0).toUpperCase() + error.message.slice(1);
	}
	form.ariaBusy = null;
});

// Live updates

// inUse tells whether a person is working in a form. A live update leaves such a form alone, base revision included.
const inUse = form => form.ariaBusy || controlsOf(form).some(isEdited) || form.querySelector("output")?.textContent;
const keyOf = node => node.nodeName + " " + (node.getAttribute?.("id") ?? node.getAttribute?.("action") ?? "");

function morph(old, fresh, sent) {
	if (old.nodeType !== Node.ELEMENT_NODE) {
		if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
		return;
	}
	if (old.nodeName === "FORM" && old !== sent && inUse(old)) return;
	const personal = name => name === "open" && old.nodeName === "DETAILS";
	for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name) && !personal(name)) old.removeAttribute(name);
	for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value && !personal(name)) old.setAttribute(name, value);
	const spare = Map.groupBy(old.childNodes, keyOf);
	const children = [...fresh.childNodes].map(child => {
		const kept = spare.get(keyOf(child))?.shift();
		if (kept) morph(kept, child, sent);
		return kept ?? child;
	});
	for (const left of spare.values()) left.forEach(node => node.remove());
	children.forEach((child, i) => old.childNodes[i] === child || old.insertBefore(child, old.childNodes[i] ?? null));
	// A control that has been touched ignores changes to its default value, and would then look edited.
	if (old.nodeName === "FORM" && controlsOf(old).some(isEdited)) HTMLFormElement.prototype.reset.call(old);
}

let version = "", queue = Promise.resolve(), waiting = false;

// refresh fetches the page again, one fetch at a time. sent is a form that has just been submitted.
function refresh(sent) {
	if (waiting && !sent) return queue;
	waiting = true;
	return queue = queue.then(async () => {
		waiting = false;
		const page = document.getElementById("page");
		const response = await fetch(page.dataset.refresh || location.href, {headers: withProof({"If-None-Match": version})}).catch(() => ({}));
		if (response.status === 401) return location.reload();
		// An error leaves the page as it is, unless what it shows is gone.
		if (response.status !== 200 && response.status !== 404) return;
		const fresh = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
		if (!fresh.getElementById("page")) return;
		const following = page.querySelector("[data-follow]") && scrollY > 0 && innerHeight + scrollY > root.scrollHeight - 80;
		morph(page, fresh.getElementById("page"), sent);
		// A form that was skipped because it is in use must be updated by a later refresh.
		version = [...document.forms].some(form => form !== sent && inUse(form)) ? "" : response.headers.get("ETag");
		document.title = fresh.title;
		if (following) scrollTo(0, root.scrollHeight);
	}).catch(reportError).then(() => sent && HTMLFormElement.prototype.reset.call(sent));
}

// A hidden tab closes its event stream, since a browser allows a host only six connections.
let stream;
function listen() {
	stream?.close();
	const address = document.getElementById("page")?.dataset.live, offline = document.getElementById("offline");
	if (!address || document.hidden) return;
	const own = stream = new EventSource(address);
	own.onmessage = () => { offline.hidden = true; refresh(); };
	own.onerror = () => {
		offline.hidden = false;
		if (own.readyState === EventSource.CLOSED) refresh().then(() => setTimeout(listen, 2000));
	};
}

function start() {
	const form = document.getElementById("sign-in");
	if (form && location.hash.startsWith("#belay_")) {
		form.elements.link.value = location.hash;
		history.replaceState(null, "", location.pathname + location.search);
		form.requestSubmit();
	}
	if (location.hash === "#search") document.querySelector("input[type=search]")?.focus();
	for (const current of document.querySelectorAll("nav [aria-current]")) current.closest("nav").scrollLeft = current.offsetLeft - 120;
	listen();
}

// load replaces the empty page that a navigation gets with the real one, and scrolls as the browser would have.
async function load(loading) {
	let response, text;
	try {
		response = await fetch(location.href, {headers: withProof()});
		text = await response.text();
	} catch {
		loading.textContent = "The server did not answer. Reload the page to try again.";
		return;
	}
	const fresh = new DOMParser().parseFromString(text, "text/html");
	if (response.redirected) history.replaceState(null, "", response.url + location.hash);
	document.title = fresh.title;
	document.body.replaceWith(fresh.body);
	const returning = ["reload", "back_forward"].includes(performance.getEntriesByType("navigation")[0]?.type);
	if (returning) scrollTo(0, Number(sessionStorage.getItem("scroll " + location.href)));
	else document.getElementById(location.hash.slice(1))?.scrollIntoView();
	start();
}

addEventListener("pageshow", () => {
	const loading = document.getElementById("loading");
	if (loading) load(loading);
	else start();
});
addEventListener("hashchange", start);
addEventListener("pagehide", () => {
	stream?.close();
	if (!document.getElementById("loading")) sessionStorage.setItem("scroll " + location.href, scrollY);
});
document.addEventListener("visibilitychange", listen);

// Keyboard shortcuts and conveniences

document.addEventListener("keydown", event => {
	const typing = event.target.closest("input, textarea, select");
	// A form with opposite answers, such as accept and reject, has no default for a shortcut to submit.
	if (typing && event.key === "Enter" && (event.ctrlKey || event.metaKey)) return typing.form?.querySelector("[formaction]") || typing.form?.requestSubmit();
	if (event.key === "Escape") document.querySelector("details.menu")?.removeAttribute("open");
	if (typing || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
	const step = {j: 1, k: -1}[event.key], search = document.querySelector("input[type=search]");
	if (step) {
		const rows = [...document.querySelectorAll("main a.row, main a.card, main td:first-child a")];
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

// Selecting a passage of a document offers it to the annotation's form.
document.addEventListener("selectionchange", () => {
	const selection = getSelection(), quote = document.querySelector("[name='selector/quote/exact']");
	if (quote && !selection.isCollapsed && selection.anchorNode?.parentElement?.closest("[data-quotable]")) quote.value = selection.toString().trim();
});
