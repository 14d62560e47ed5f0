import { LabIcon } from '@jupyterlab/ui-components';

export const llmIcon = new LabIcon({
  name: 'jupyter-llm:icon',
  svgstr:
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16">' +
    '<path class="jp-icon3" fill="#616161" fill-rule="evenodd" ' +
    'd="M4 3h16a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H9l-5 4v-4a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2z' +
    'M6 7v2h12V7zm0 5v2h6v-2zm8 0v2h2v-2z"/></svg>'
});
