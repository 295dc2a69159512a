// What the viewer's parts share: elements, requests, and the view's address.

export const byId = (id) => document.getElementById(id);
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// As few of the last parts of a case's path as tell all the cases of its list apart.
export function shortName(list, row) {
  const last = (name, count) => name.split("/").slice(-count).join("/");
  const count = (parts) => new Set(list.cases.map((each) => last(each.name, parts))).size;
  list.nameParts ??= [1, 2, 3].find((parts) => count(parts) === count(Infinity)) ?? Infinity;
  return last(row.name, list.nameParts);
}

export function setOptions(select, options, chosen) {
  const signature = JSON.stringify(options);
  if (select.dataset.options !== signature) select.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  select.dataset.options = signature;
  select.value = chosen;
}

// The server answers 202, with its progress, until an overlay is made. Null means that it is no longer wanted.
export async function ask(path, { body, isWanted = () => true, onProgress = () => {} } = {}) {
  while (isWanted()) {
    const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) }).catch(() => {
      throw new Error("The viewer has stopped. Start histobench view again, and open its new address.");
    });
    if (!isWanted()) break;
    if (response.status === 200) return response;
    const answer = await response.json().catch(() => ({ error: `The viewer answered ${response.status}.` }));
    if (!isWanted()) break;
    if (response.status !== 202) throw new Error(answer.error);
    onProgress(answer);
    await pause(200);
  }
  return null;
}

export async function askJson(path, options) {
  const answer = await (await ask(path, options))?.json();
  return options?.isWanted?.() === false ? null : answer;
}

export async function download(button, path, name, body) {
  button.disabled = true;
  byId("problem").textContent = "";
  try {
    const href = URL.createObjectURL(await (await ask(path, { body })).blob());
    element("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    byId("problem").textContent = error.message;
  }
  button.disabled = false;
}

export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function addressWith(changes) {
  const entries = Object.entries({ ...readAddress(), ...changes }).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

// Back returns to each earlier step. A change of position or of style is no step of its own.
export function go(changes, { isStep = true } = {}) {
  dispatchEvent(new Event("leaving"));
  history[isStep ? "pushState" : "replaceState"](null, "", addressWith(changes));
  dispatchEvent(new Event("popstate"));
}
