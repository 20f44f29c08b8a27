// Loading a page. static.go joins this file and the other scripts into one, so they share their top-level names.
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

// The cookie alone opens nothing, so every request also has the proof that signing in gave. proof.go says why.
const withProof = (headers = {}) => ({...headers, "Belay-Proof": localStorage.proof ?? "none"});

function start() {
	const form = document.getElementById("sign-in");
	if (form && location.hash.startsWith("#belay_")) {
		form.elements.link.value = location.hash;
		history.replaceState(null, "", location.pathname + location.search);
		form.requestSubmit();
	}
	if (location.hash === "#search") document.querySelector("input[type=search]")?.focus();
	for (const current of document.querySelectorAll("nav [aria-current]")) current.closest("nav").scrollLeft = current.offsetLeft - 120;
	for (const {dataset} of document.querySelectorAll("[data-script]")) import(dataset.script);
	localize(document);
	restoreDrafts();
	setRescued(rescuedTexts());
	if (sessionStorage.toast) showToast(sessionStorage.toast);
	sessionStorage.removeItem("toast");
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
	// The browser has kept this page as it was when a form led away from it.
	if (document.querySelector("form[data-leaving]")) return location.reload();
	const loading = document.getElementById("loading");
	if (loading) load(loading);
	else start();
});
addEventListener("hashchange", start);
addEventListener("pagehide", () => {
	stream?.close();
	if (!document.getElementById("loading")) sessionStorage.setItem("scroll " + location.href, scrollY);
});
