// Every page works without this file. It adds copying and the switch of themes, takes what was
// typed along to the sign-in, and lets Back return to a form that was refused.
"use strict";

// Without the visitor's choice, the dark stylesheet's own `media` follows the system.
const darkSheet = document.getElementById("dark");
const applyTheme = () => (darkSheet.media = localStorage.theme === "dark" ? "all" : "not all");
if (localStorage.theme) applyTheme();
document.documentElement.classList.add("scripted");

function switchTheme() {
  localStorage.theme = matchMedia(darkSheet.media).matches ? "light" : "dark";
  applyTheme();
}

// The forms that the visitor has typed into. A refresh leaves them alone.
const editedForms = new Set();
document.addEventListener("input", ({ target }) => target.form && editedForms.add(target.form));

// A form's own address fills it in from the query, so that is where the sign-in leads back to.
function carryDraft(link) {
  const form = [...editedForms].at(-1) ?? document.querySelector("form[data-draft]");
  if (!form) return;
  const isTyped = ([name, value]) => value && !["csrf", "nonce"].includes(name);
  const fields = new URLSearchParams([...new FormData(form)].filter(isTyped));
  link.search = new URLSearchParams({ next: `${new URL(form.action).pathname}?${fields}` });
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(source.textContent);
  } else { // A farm on plain HTTP has no clipboard API.
    getSelection().selectAllChildren(source);
    document.execCommand("copy");
  }
  button.textContent = "Copied";
}

// For the page as it loads, and for each fresh copy of it before refresh.js compares the two.
function prepare(page) {
  const each = (selector, use) => page.querySelectorAll(selector).forEach(use);
  each("[data-theme-switch]", (button) => button.addEventListener("click", switchTheme));
  each("[data-copy]", (button) => button.addEventListener("click", () => copy(button)));
  each("[data-sign-in]", (link) => link.addEventListener("click", () => carryDraft(link)));
  each("[data-address]", ({ dataset }) => history.replaceState(null, "", dataset.address));
  prepareMatrix(page);
}

document.addEventListener("DOMContentLoaded", () => prepare(document));
