// Moving the board's cards: by drag, by menu and by key.
{
	// A grip is a card as it was when the person took hold of it, so a move never overwrites one that came after that.
	const gripOf = element => {
		const slot = element.closest?.(".slot[data-move]");
		return slot && {id: slot.id, status: slot.parentElement.dataset.status, ...slot.dataset};
	};
	const menu = () => document.getElementById("move-menu");
	const markTarget = column => document.querySelectorAll(".board section").forEach(each => each.classList.toggle("target", each === column));
	let held, moving = false;

	const move = async (card, status) => {
		if (!status || status === card.status || moving) return;
		moving = true;
		const name = card.id.replace("issue-", "");
		const failure = await send(card.move, JSON.stringify({status}), card.version).then(() => {}, error => error);
		await refresh();
		moving = false;
		document.getElementById(card.id)?.querySelector("a").focus();
		if (!failure) showToast(`Moved ${name} to ${menu()?.querySelector(`[value=${status}]`).textContent}`);
		else showToast(failure.details?.changed ? `Someone else has just moved ${name}, so it stays there.` : asSentence(failure.message), true);
	};

	const openMenu = card => {
		held = card;
		const items = [...menu().children], anchor = document.getElementById(card.id).getBoundingClientRect();
		menu().showPopover();
		menu().style.left = Math.max(8, anchor.right - menu().offsetWidth) + "px";
		menu().style.top = Math.max(8, Math.min(anchor.top + 32, innerHeight - menu().offsetHeight - 8)) + "px";
		items.find(item => item.value === card.status).focus();
	};

	document.addEventListener("click", ({target}) => {
		if (target.closest(".slot .move")) return openMenu(gripOf(target));
		if (!target.matches("#move-menu button")) return;
		menu().hidePopover();
		move(held, target.value);
	});

	document.addEventListener("keydown", event => {
		const {target, key} = event, card = gripOf(target);
		if (event.ctrlKey || event.metaKey || event.altKey) return;
		const along = {ArrowDown: "next", j: "next", ArrowUp: "previous", k: "previous"}[key];
		const across = event.shiftKey && {ArrowRight: "next", ArrowLeft: "previous"}[key];
		if (along && target.matches("#move-menu button")) target[along + "ElementSibling"]?.focus();
		else if (card && across) move(card, target.closest("section")[across + "ElementSibling"]?.dataset.status);
		else if (card && key === "m") openMenu(card);
		else return;
		event.preventDefault();
	});

	let dragged;
	document.addEventListener("dragstart", ({target}) => dragged = gripOf(target));
	document.addEventListener("dragover", event => {
		const column = dragged && event.target.closest?.(".board section");
		markTarget(column);
		if (column) event.preventDefault();
	});
	document.addEventListener("drop", event => {
		if (!dragged) return;
		event.preventDefault();
		move(dragged, event.target.closest?.(".board section")?.dataset.status);
		markTarget(dragged = undefined);
	});
	document.addEventListener("dragend", () => markTarget(dragged = undefined));
}
