// Helpers for the tests. The Web UI shows each piece of Markdown in a frame of its own.
window.rivet = {
  frames: () => [...document.querySelectorAll('iframe')].map((frame) => frame.contentDocument?.body).filter(Boolean),

  text: () => [document.body, ...rivet.frames()].map((body) => body?.innerText).join('\n').replace(/\s+/g, ' '),

  // markup lists what Markdown would have made of a name.
  markup: () => rivet.frames().flatMap((body) => [...body.querySelectorAll('a, img, em, b')].map((element) => element.outerHTML)),

  find: (selector, label) => [...document.querySelectorAll(selector)]
    .find((element) => element.checkVisibility() && !element.disabled && element.textContent.includes(label)),

  click(selector, label) {
    const element = rivet.find(selector, label);
    element?.click();
    return Boolean(element);
  },

  type(selector, text) {
    const element = rivet.find(selector, '');
    element?.focus();
    return Boolean(element) && document.execCommand('insertText', false, text);
  },
};
