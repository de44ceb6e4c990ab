// Keeps the page of a workflow's run in a frame above the workflow's tabs.
(() => {
  const route = /^\/namespaces\/[^/]+\/workflows\/([^/]+)\/([^/]+)/;
  let frame;

  const place = () => {
    const [, workflow, execution] = location.pathname.match(route) ?? [];
    const tabs = document.querySelector('#user-metadata-tab')?.closest('.tabs');
    const page = `/runs/${workflow}?execution=${execution}`;
    if (frame && !(frame.isConnected && frame.getAttribute('src') === page)) {
      frame.remove();
      frame = undefined;
    }
    if (!frame && workflow && tabs) {
      frame = Object.assign(document.createElement('iframe'), { id: 'rivet-run', title: 'The run', src: page, onload: loaded });
      frame.style.cssText = 'width: 100%; height: 0; max-height: 62vh; flex: none; border: 1px solid #8886; border-radius: 4px';
      tabs.before(frame);
    }
    if (frame) {
      frame.style.colorScheme = document.body.dataset.theme === 'dark' ? 'dark' : 'light';
    }
  };

  const loaded = ({ target }) => {
    const { body, location: { pathname } } = target.contentDocument;
    const waits = body.querySelector('header .waiting') !== null;
    if (target.dataset.waiting === pathname && !waits) {
      location.reload(); // Temporal's own details would go on saying that the run waits.
    }
    target.dataset.waiting = waits ? pathname : '';
    new ResizeObserver(() => { target.style.height = `${body.offsetHeight + 4}px`; }).observe(body);
  };

  new MutationObserver(place).observe(document.body, { childList: true, subtree: true, attributeFilter: ['data-theme'] });
})();
