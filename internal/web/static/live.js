// Keeps the page current over one stream, and works its controls.

import { setClock, tick } from "./clock.js";
import { morphChildren } from "./morph.js";

const main = document.querySelector("main");
const connection = document.querySelector("#connection");
const outage = document.querySelector("#outage");
const refusal = document.querySelector("#refusal");

// The server sends a pulse every 10 seconds.
const longestSilence = 25_000;
const retryDelay = 2000;

/** @type {EventSource | undefined} */
let stream;
let timer = 0;
let submitting = false;

/** @param {string} trouble empty if the page is current */
function report(trouble) {
  document.body.classList.toggle("stale", trouble !== "");
  outage.hidden = trouble === "";
  // Writing the same words again would have a screen reader repeat them.
  const [word, words] = trouble ? ["Not live", `${trouble} What you see may be out of date.`] : ["Live", ""];
  if (connection.textContent !== word) connection.textContent = word;
  if (outage.textContent !== words) outage.textContent = words;
}

/** @param {Element} log */
const atEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;

/** @param {string} html the new content of <main> */
function update(html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  tick(fresh.content);
  const focused = document.activeElement;
  const beingRead = [...main.querySelectorAll("[data-follow]")].filter((log) => !atEnd(log));
  morphChildren(main, fresh.content);
  tick(main);
  follow(beingRead);
  // A request's link goes with it to another list.
  if (document.activeElement !== focused) (document.getElementById(focused.id) ?? main).focus({ preventScroll: true });
}

/** @param {Element[]} except */
function follow(except) {
  for (const log of main.querySelectorAll("[data-follow]")) {
    if (!except.includes(log)) log.scrollTop = log.scrollHeight;
  }
}

function disconnect() {
  stream?.close();
  clearTimeout(timer);
}

function lose() {
  disconnect();
  report("The connection to the server is lost. Trying again.");
  timer = setTimeout(connect, retryDelay);
}

function expectPulse() {
  clearTimeout(timer);
  timer = setTimeout(lose, longestSilence);
}

// A browser has six connections to a host. A tab takes one only while it is seen, and lends it to its controls and links.
function connect() {
  disconnect();
  if (document.hidden || submitting) return;
  const url = new URL(location.href);
  url.searchParams.set("live", "");
  stream = new EventSource(url);
  expectPulse();
  stream.addEventListener("error", lose);
  stream.addEventListener("signed-out", () => location.reload());
  stream.addEventListener("trouble", ({ data }) => report(`The server cannot read this page: ${data}.`));
  stream.addEventListener("page", ({ data }) => {
    update(data);
    report("");
  });
  stream.addEventListener("pulse", ({ data }) => {
    const [time, version] = data.split(" ");
    if (version !== document.documentElement.dataset.version) location.reload();
    setClock(Number(time));
    expectPulse();
  });
}

/** @param {HTMLDetailsElement} menu */
function close(menu) {
  if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
  menu.open = false;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 * @returns {Promise<string>} why it was not done; empty if it was
 */
async function submit(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const response = await fetch(form.action, { method: "POST", body, signal: AbortSignal.timeout(60_000) });
  const answer = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) return `Not done: ${answer.querySelector("#problem")?.textContent ?? `the server answered ${response.status}`}`;
  main.querySelectorAll(".menu[open]").forEach(close);
  if (new URL(response.url).pathname === location.pathname) update(answer.querySelector("main").innerHTML);
  else location.assign(response.url);
  return "";
}

main.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (submitting) return;
  submitting = true;
  main.ariaBusy = "true";
  disconnect();
  const problem = await submit(event.target, event.submitter).catch(() => "The server did not answer, so that may not have been done.");
  refusal.firstElementChild.textContent = problem;
  refusal.hidden = problem === "";
  submitting = false;
  main.ariaBusy = "false";
  connect();
});

refusal.querySelector("button").addEventListener("click", () => (refusal.hidden = true));
document.addEventListener("click", ({ target }) => {
  for (const menu of main.querySelectorAll(".menu[open]")) if (!menu.contains(target)) close(menu);
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape") main.querySelectorAll(".menu[open]").forEach(close);
});
main.addEventListener("toggle", ({ target }) => target.open && target.querySelector("input")?.focus(), true);
document.addEventListener("visibilitychange", connect);
addEventListener("beforeunload", () => {
  disconnect();
  timer = setTimeout(connect, retryDelay); // in case the page stays
});

tick(main);
follow([]);
setInterval(() => document.hidden || tick(main), 1000);
connect();
