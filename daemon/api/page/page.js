/* The status page. It polls the daemon into `state`, describes the whole page from that, and patches
 * the document to match. */

import {moveByKey, moveToPointer} from "./cursor.js";
import {get, getSnapshot, messageOf} from "./daemon.js";
import {h, patchAttributes, patchChildren} from "./dom.js";
import {pageView} from "./node.js";
import {seriesAt, speedPoints, speedsUrl, temperatureOf, temperaturePoints, temperaturesUrl} from
    "./series.js";
import {MINUTE_MS, POLL_MS, state} from "./state.js";
import {isLive, lookOfNode, tabIcon, toneOf, worstFirst} from "./status.js";
import {nodeTime} from "./words.js";

const MAX_SERIES_REQUESTS = 3; /* the daemon lets 16 queries wait, among all its clients */

/** A hidden tab is not refreshed, so its title and icon must not go on vouching for the node. */
function renderTab() {
    const {snapshot} = state;
    const host = snapshot?.system.hostname || location.hostname;
    const status = snapshot && isLive() ? lookOfNode(snapshot) : state.failure && "no answer";
    document.title = `${status && !document.hidden ? `${status} · ` : ""}${host} · gpuwatchd`;
    patchAttributes(/** @type {Element} */ (document.getElementById("icon")),
        {rel: "icon", id: "icon", href: tabIcon(toneOf(status || ""))});
}

/** The banner of an outage stays on the screen, and must not cover the control that has the focus.
 * @param {boolean} isNew */
function keepFocusClear(isNew) {
    const banner = document.querySelector(".stale .verdict"), focused = document.activeElement;
    const box = banner?.getBoundingClientRect();
    document.documentElement.style.scrollPaddingTop = box ? `${box.height + 12}px` : "";
    const own = focused?.getBoundingClientRect();
    if (isNew && box && own && focused !== document.body && own.top < box.bottom && own.bottom > box.top)
        focused?.scrollIntoView();
}

function render() {
    const page = /** @type {Element} */ (document.getElementById("page"));
    const wasSilent = page.querySelector(".silent") != null;
    page.classList.toggle("stale", !isLive());
    patchChildren(page, h("main", {}, pageView(state.snapshot)).children);
    page.querySelectorAll(".device").forEach((element) => onScreen.observe(element));
    keepFocusClear(!wasSilent);
    renderTab();
}

/**
 * A series is fetched again only when its version changes.
 * @typedef {{url: string, version: string, parse: (answer: any) => Point[]}} SeriesRequest
 * @param {Device} device @returns {SeriesRequest[]}
 */
function seriesRequests(device) {
    const result = device.probes.throughput;
    const reading = `${Math.floor(nodeTime() / MINUTE_MS)} ${temperatureOf(device)}`;
    return [
        {url: speedsUrl(device), version: result ? result.finished_at : "none", parse: speedPoints},
        {url: temperaturesUrl(device), version: reading, parse: temperaturePoints},
    ];
}

/** @param {SeriesRequest} request */
async function loadOneSeries({url, version, parse}) {
    state.loading.add(url);
    try {
        state.series.set(url, {version, points: parse(await get(url))});
    } catch (error) {
        state.series.set(url, {...seriesAt(url), version, error: messageOf(error)});
    }
    state.loading.delete(url);
    loadSeries();
    if (state.loading.size === 0)
        render();
}

function loadSeries() {
    const devices = state.snapshot && isLive() ? worstFirst(state.snapshot.devices) : [];
    devices.filter((device) => state.visible.has(device.id)).flatMap(seriesRequests)
        .filter(({url, version}) => seriesAt(url).version !== version && !state.loading.has(url))
        .slice(0, MAX_SERIES_REQUESTS - state.loading.size).forEach(loadOneSeries);
}

async function poll() {
    clearTimeout(state.timer);
    if (!isLive())
        render(); /* after a sleep or in a hidden tab, the last answer has grown old */
    if (document.hidden || state.polling)
        return;
    state.polling = true;
    try {
        state.snapshot = await getSnapshot();
        state.answeredAt = Date.now();
        state.failure = null;
    } catch (error) {
        state.failure = messageOf(error);
    }
    state.polling = false;
    state.timer = setTimeout(poll, POLL_MS);
    for (const series of state.series.values())
        if (series.error)
            series.version = ""; /* so a failed request is repeated once a poll, and no faster */
    render();
    loadSeries();
}

const onScreen = new IntersectionObserver((entries) => {
    for (const {target, isIntersecting} of entries) {
        const id = target.getAttribute("data-key") || "";
        if (isIntersecting)
            state.visible.add(id);
        else
            state.visible.delete(id);
        if (!target.isConnected)
            onScreen.unobserve(target);
    }
    render();
    loadSeries();
}, {rootMargin: "300px"});

/** @param {string} id */
function showDevice(id) {
    state.opened.add(id);
    render();
    const button = document.querySelector(`.device[data-key="${CSS.escape(id)}"] button`);
    if (button instanceof HTMLElement) {
        button.focus({preventScroll: true});
        button.scrollIntoView();
    }
}

/** @param {Element} target */
function onClick(target) {
    const nearest = (/** @type {string} */ name) => {
        const element = target.closest(`[${name}]`);
        return element && element.getAttribute(name);
    };
    const toggled = nearest("data-toggle"), shown = nearest("data-show");
    /* Dragging over an id to copy it ends in a click too. */
    const selecting = !target.closest("button") && String(getSelection()) !== "";
    if (target.id === "refresh") {
        poll();
    } else if (shown) {
        showDevice(shown);
    } else if (toggled && !selecting) {
        if (!state.opened.delete(toggled))
            state.opened.add(toggled);
        render();
    }
}

/** @param {Event} event */
function sliderOf({target}) {
    return target instanceof Element ? target.closest(".slider") : null;
}

/** @param {PointerEvent} event */
function onPointer(event) {
    const slider = sliderOf(event);
    if (slider && moveToPointer(slider, event.clientX))
        render();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
    const slider = sliderOf(event);
    if (slider && !event.altKey && moveByKey(slider, event.key)) {
        event.preventDefault();
        render();
    }
}

/** @param {FocusEvent} event */
function onFocus({target}) {
    if (target instanceof Element && target.matches(".command"))
        getSelection()?.selectAllChildren(target);
}

document.addEventListener("click", ({target}) => target instanceof Element && onClick(target));
document.addEventListener("pointerdown", onPointer);
document.addEventListener("pointermove", onPointer);
document.addEventListener("keydown", onKey);
document.addEventListener("focusin", onFocus);
document.addEventListener("visibilitychange", poll);
poll();
