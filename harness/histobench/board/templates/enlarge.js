
const enlarged = document.body.appendChild(document.createElement("dialog"));
enlarged.addEventListener("click", () => enlarged.close());
for (const image of document.images) image.tabIndex = 0;

const text = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

// A picture comes with its name, the legend of its part of the page, and a button that closes it.
function enlarge(event) {
  const image = event.target;
  if (!(image instanceof HTMLImageElement) || enlarged.contains(image)) return;
  const figure = image.closest("figure");
  const legend = image.closest("details")?.querySelector(".legend");
  const title = figure?.dataset.name ?? image.alt;
  const header = document.createElement("header");
  header.append(text("b", title), text("button", "Close"));
  const picture = document.createElement("div");
  picture.className = "scroll";
  picture.append((figure ?? image).cloneNode(true));
  enlarged.replaceChildren(header, ...(legend ? [legend.cloneNode(true)] : []), picture);
  enlarged.showModal();
}

document.addEventListener("click", enlarge);
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.target instanceof HTMLImageElement)) return;
  event.preventDefault(); // else the same key would press the button
  enlarge(event);
});
