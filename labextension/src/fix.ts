import { CodeCell } from '@jupyterlab/cells';
import { NotebookActions, NotebookPanel } from '@jupyterlab/notebook';
import { PanelLayout, Widget } from '@lumino/widgets';
import { insertCells } from './cells';
import { button, element } from './dom';
import { KernelLink } from './link';
import { hold } from './proposals';

const TOOLTIP = 'Ask the model, with %llm_fix. Its code is not run.';

/** A button under the cell that `%llm_fix` would fix, which is the last one that failed. */
export class FixOffer {
  private _offer: Widget | null = null;
  private _cellId: string | null = null;

  constructor(
    private _panel: NotebookPanel,
    private _link: KernelLink,
    private _openSidebar: () => void
  ) {
    _link.changed.connect(this._update, this);
  }

  private _update(): void {
    if (this._cellId === this._link.fixable) {
      return;
    }
    this._cellId = this._link.fixable;
    this._offer?.dispose();
    const cell = this._panel.content.widgets.find(
      each => each.model.id === this._cellId
    );
    if (cell instanceof CodeCell) {
      const press = button(
        'Explain and fix',
        TOOLTIP,
        () => this._fix(cell),
        ''
      );
      this._offer = new Widget({ node: element('div', 'jp-LLM-fix', press) });
      (cell.layout as PanelLayout).addWidget(this._offer);
    }
  }

  private async _fix(failed: CodeCell): Promise<void> {
    const { content: notebook, sessionContext } = this._panel;
    if (!this._link.canChat) {
      return this._openSidebar(); // It opens on a model to load.
    }
    const place = notebook.widgets.indexOf(failed);
    const below = notebook.widgets[place + 1]?.model;
    notebook.deselectAll();
    if (below?.sharedModel.getSource().startsWith('%llm_fix')) {
      notebook.activeCellIndex = place + 1;
    } else {
      notebook.activeCellIndex = place;
      await insertCells(this._panel, ['%llm_fix']);
    }
    const asking = notebook.widgets[place + 1].model;
    const running = NotebookActions.run(notebook, sessionContext);
    // Once the failure is fixed, it would only fail Run All.
    await running.finally(() => hold(asking, failed.model.id));
  }
}
