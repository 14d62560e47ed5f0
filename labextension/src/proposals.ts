import { NotebookPanel } from '@jupyterlab/notebook';
import { IRenderMime } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';
import { editCell, insertCells } from './cells';
import { button, element } from './dom';
import { commentOutHeldCells } from './held';

const PROPOSAL = 'application/vnd.jupyter-llm.proposal+json';
const EFFECT = 'Puts this code in a new cell, without running it.';

/** A model's code stays in an output, where nothing can run it, until Accept puts it in a cell. */
export class Proposals {
  constructor(panel: NotebookPanel) {
    // The lowest rank wins over the output's text, which is for other front ends.
    panel.content.rendermime.addFactory(
      {
        safe: true,
        mimeTypes: [PROPOSAL],
        createRenderer: () => new Proposal(panel)
      },
      0
    );
    // A notebook cannot be changed while it reports a change, such as a paste.
    const checkCells = () => queueMicrotask(() => commentOutHeldCells(panel));
    panel.model?.cells.changed.connect(checkCells, this);
    checkCells();
  }
}

class Proposal extends Widget implements IRenderMime.IRenderer {
  constructor(private _panel: NotebookPanel) {
    super();
    this.addClass('jp-LLM-proposal');
  }

  renderModel({ data, trusted }: IRenderMime.IMimeModel): Promise<void> {
    const proposal = data[PROPOSAL] as { code: string; is_shown: boolean };
    const code = String(proposal.code);
    const accept = button('Accept', '', () => this._accept(code), '');
    // The notebook would move the cursor back to this cell.
    accept.ondblclick = event => event.stopPropagation();
    this.node.replaceChildren(element('footer', '', accept, EFFECT));
    // In somebody else's notebook, the answer above may show other code.
    if (!proposal.is_shown || !trusted) {
      this.node.prepend(element('pre', '', code));
    }
    return Promise.resolve();
  }

  /** A second click goes to the cell that the first one made. */
  private async _accept(code: string): Promise<void> {
    const notebook = this._panel.content;
    const cells = notebook.widgets;
    const place = cells.findIndex(cell => cell.node.contains(this.node));
    notebook.deselectAll();
    if (cells[place + 1]?.model.sharedModel.getSource() === code) {
      await editCell(notebook, place + 1);
    } else {
      notebook.activeCellIndex = place < 0 ? notebook.activeCellIndex : place;
      await insertCells(this._panel, [code]);
    }
  }
}
