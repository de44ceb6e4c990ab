// Helpers for the tests. The Web UI shows each piece of Markdown in a frame of its own, and the run's page in another.
window.rivet = {
  frames: () => [...document.querySelectorAll('iframe')].map((frame) => frame.contentDocument?.body).filter(Boolean),

  text: () => [document.body, ...rivet.frames()].map((body) => body?.innerText).join('\n').replace(/\s+/g, ' '),

  // markup lists what Markdown or HTML would have made of a name.
  markup: () => rivet.frames().flatMap((body) => [...body.querySelectorAll('a[href^="http"], img, em, b')].map((element) => element.outerHTML)),

  find: (selector, label) => [document, ...rivet.frames()].flatMap((within) => [...within.querySelectorAll(selector)])
    .find((element) => element.checkVisibility() && !element.disabled && element.textContent.includes(label)),

  // search asks for the list of workflows as the Web UI does.
  search(query) {
    const request = new XMLHttpRequest();
    request.open('GET', `/api/v1/namespaces/default/workflows?query=${encodeURIComponent(query)}`, false);
    request.send();
    const found = request.status === 200 ? JSON.parse(request.responseText).executions ?? [] : [{ execution: { workflowId: request.responseText } }];
    return found.map(({ execution }) => execution.workflowId).sort();
  },

  click(selector, label) {
    const element = rivet.find(selector, label);
    element?.click();
    return Boolean(element);
  },

  type(selector, text) {
    const element = rivet.find(selector, '');
    element?.focus();
    return Boolean(element) && element.ownerDocument.execCommand('insertText', false, text);
  },
};
